#include "debug/text.h"

#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* The bytes of the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const unsigned char *text) {
    if (*text < 0x80) return *text >= ' ' && *text != 0x7F;
    size_t length = *text >= 0xF8 ? 0 : *text >= 0xF0 ? 4 : *text >= 0xE0 ? 3 : *text >= 0xC0 ? 2 : 0;
    uint32_t code = *text & 0x7F >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3F);
    }
    static const uint32_t lowest[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
    bool is_character = code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) && (code & 0xFFFE) != 0xFFFE;
    return is_character && code >= lowest[length] ? length : 0;
}

void put_text(FILE *stream, const char *text, Markup markup) {
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        size_t length = printable_length(c);
        if (markup != AS_PLAIN && (!length || *c == '"' || *c == '\\')) fputc('\\', stream);
        if (length) fwrite(c, 1, length, stream);
        if (!length) fprintf(stream, "\\x%02x", *c);
        if (markup == AS_DOT && *c == '&') fputs("amp;", stream);
        c += MAX(length, 1);
    }
}

void put_short_text(FILE *stream, const char *text, size_t longest, Markup markup) {
    if (strlen(text) > longest) {
        for (text += strlen(text) - longest + 3; (*text & 0xC0) == 0x80;) text++;
        fputs("...", stream);
    }
    put_text(stream, text, markup);
}

FileStem file_stem(const char *name) {
    enum { ROOM_FOR_HASH = 24 };
    FileStem stem = {"%"};
    size_t used = 0;
    const unsigned char *c = (const unsigned char *)name;
    while (*c && used < sizeof stem.text - ROOM_FOR_HASH) {
        size_t length = printable_length(c);
        bool is_plain = length > 1 || (*c >= '0' && *c <= '9') || ((*c | 0x20) >= 'a' && (*c | 0x20) <= 'z') ||
                        *c == '_' || (used && (*c == '.' || *c == '-'));
        used += (size_t)(is_plain ? sprintf(stem.text + used, "%.*s", (int)length, c)
                                  : sprintf(stem.text + used, "%%%02X", *c));
        c += MAX(length, 1);
    }
    if (*c) sprintf(stem.text + used, "+%016" PRIx64, (uint64_t)XXH3_64bits(name, strlen(name)));
    return stem;
}

GEStatus make_folders(const char *path, Arena *scratch) {
    char *copy = arena_format(scratch, "%s/", path);
    if (!copy) return GE_MEMALLOC_FAILED;
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(copy, ACCESSPERMS) != 0 && errno != EEXIST)
            return FAIL(GE_FAILED, "cannot create the folder '%s': %m", copy);
    }
    return GE_SUCCESS;
}

Amount amount(double value, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t prefix = 0;
    for (; value >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++) value /= 1000;
    Amount result;
    snprintf(result.text, sizeof result.text, "%.3g %s%s", value, prefixes[prefix], unit);
    return result;
}
