#include "wordpiece.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD = 100, TABLE_SIZE = 1 << 17, NOT_FOUND = -1 };

static int64_t find(const Vocabulary *vocabulary, const char *token) {
    ENTRY *found;
    struct hsearch_data ids = vocabulary->ids;
    return hsearch_r((ENTRY){(char *)token}, FIND, &found, &ids) ? (intptr_t)found->data : NOT_FOUND;
}

static bool index_lines(Vocabulary *vocabulary) {
    if (!hcreate_r(TABLE_SIZE, &vocabulary->ids)) return false;
    char *rest = vocabulary->text;
    for (intptr_t id = 0; rest; id++) {
        ENTRY entry = {strsep(&rest, "\n"), (void *)id}, *entered; // NOLINT(performance-no-int-to-ptr)
        entry.key[strcspn(entry.key, " \t\r")] = '\0';
        if (!hsearch_r(entry, ENTER, &entered, &vocabulary->ids)) return false;
    }
    return find(vocabulary, "[CLS]") != NOT_FOUND && find(vocabulary, "[SEP]") != NOT_FOUND &&
           find(vocabulary, "[UNK]") != NOT_FOUND;
}

const char *vocabulary_load(Vocabulary *out_vocabulary, const char *path) {
    *out_vocabulary = (Vocabulary){0};
    FILE *file = fopen(path, "r");
    if (!file) return strerror(errno);
    size_t capacity = 0;
    bool is_valid = getdelim(&out_vocabulary->text, &capacity, '\0', file) > 0 && index_lines(out_vocabulary);
    fclose(file);
    if (is_valid) return NULL;
    vocabulary_free(out_vocabulary);
    return "expected BERT's vocab.txt: UTF-8 with one token a line, among them [CLS], [SEP] and [UNK]";
}

void vocabulary_free(Vocabulary *vocabulary) {
    hdestroy_r(&vocabulary->ids);
    free(vocabulary->text);
}

/* Takes the longest known piece again and again. Returns how many there are, or 0 if the word cannot be split. */
static size_t split_word(const Vocabulary *vocabulary, const char *word, size_t length, int64_t *out_ids) {
    size_t count = 0;
    for (size_t start = 0, end; start < length; start = end) {
        int64_t id = NOT_FOUND;
        for (end = length; end > start; end--) {
            char piece[sizeof "##" + MAX_WORD];
            snprintf(piece, sizeof piece, "%s%.*s", start ? "##" : "", (int)(end - start), word + start);
            for (char *c = piece; *c; c++) *c = (char)tolower((unsigned char)*c);
            id = find(vocabulary, piece);
            if (id != NOT_FOUND) break;
        }
        if (id == NOT_FOUND) return 0;
        out_ids[count++] = id;
    }
    return count;
}

static bool is_in_word(char c) { return c && !isspace((unsigned char)c) && !ispunct((unsigned char)c); }

size_t tokenize(const Vocabulary *vocabulary, const char *text, int64_t *out_ids, size_t capacity) {
    size_t count = 0;
    out_ids[count++] = find(vocabulary, "[CLS]");
    for (size_t length; *text; text += length) {
        length = 1; /* a mark is a word of its own */
        if (isspace((unsigned char)*text)) continue;
        while (is_in_word(text[0]) && is_in_word(text[length])) length++;
        int64_t pieces[MAX_WORD];
        size_t piece_count = length <= MAX_WORD ? split_word(vocabulary, text, length, pieces) : 0;
        if (!piece_count) pieces[piece_count++] = find(vocabulary, "[UNK]");
        for (size_t i = 0; i < piece_count && count < capacity - 1; i++) out_ids[count++] = pieces[i];
    }
    out_ids[count++] = find(vocabulary, "[SEP]");
    return count;
}
