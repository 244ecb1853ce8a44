/* The option ge.inputShape: "name:1,3,224,224;other:-1,8". No dims mean a scalar, and a range (1~8) is unknown. */
#include "io/onnx/lower.h"

#include <errno.h>
#include <stdlib.h>

static bool parse_dim(const char **text, int64_t *out_dim) {
    char *end;
    errno = 0;
    *out_dim = strtoll(*text, &end, 10);
    bool is_valid = !errno && end != *text && *out_dim >= GE_UNKNOWN_DIM;
    *text = end + strspn(end, " ");
    return is_valid;
}

static GEStatus parse_dims(const char *text, const char *end, GEShape *out_shape) {
    out_shape->rank = 0;
    for (text += strspn(text, " "); text < end || out_shape->rank; text++) {
        if (out_shape->rank == GE_MAX_RANK) return INVALID("the rank is above the limit of %d", GE_MAX_RANK);
        int64_t *dim = &out_shape->dims[out_shape->rank++];
        bool is_valid = parse_dim(&text, dim);
        if (is_valid && *text == '~') {
            text++;
            is_valid = parse_dim(&text, dim);
            *dim = GE_UNKNOWN_DIM;
        }
        if (!is_valid || (text < end && *text != ',')) return INVALID("expected dims such as 1,-1,8 after the name");
        if (text == end) break;
    }
    return GE_SUCCESS;
}

static GEStatus find_input(OnnxGraph *graph, const char *name, size_t length, OnnxPort **out_port) {
    char shown[128] = "";
    memcpy(shown, name, MIN(length, sizeof shown - 1));
    NearNames near = {shown};
    for (size_t i = 0; i < graph->inputs.count; i++) {
        *out_port = &graph->inputs.items[i];
        const char *text = (*out_port)->name->text;
        if (strlen(text) == length && !memcmp(text, name, length)) return GE_SUCCESS;
        near_names_offer(&near, text);
    }
    error_set("the model has no input '%s'%s", shown, strchr(shown, ',') ? " (put ';' between inputs)" : "");
    near_names_report(&near);
    return GE_PARAM_INVALID;
}

static GEStatus apply_entry(OnnxGraph *graph, const char *entry, size_t length) {
    const char *colon = memrchr(entry, ':', length); /* names may hold colons too */
    if (!colon) return INVALID("expected NAME:DIMS");
    size_t name_length = (size_t)(colon - entry);
    while (name_length && entry[name_length - 1] == ' ') name_length--;
    OnnxPort *port;
    GEShape shape;
    TRY(find_input(graph, entry, name_length, &port));
    TRY(parse_dims(colon + 1, entry + length, &shape));
    if (port->desc.shape.rank >= 0 && shape.rank != port->desc.shape.rank)
        return INVALID("the input has rank %d, not %d", port->desc.shape.rank, shape.rank);
    port->desc.shape = shape;
    return GE_SUCCESS;
}

GEStatus override_input_shapes(OnnxGraph *graph, const char *text) {
    while (*(text += strspn(text, "; "))) {
        size_t length = strcspn(text, ";");
        GEStatus status = apply_entry(graph, text, length);
        if (status) return FAIL_WITHIN(status, "ge.inputShape '%.*s'", (int)MIN(length, 200), text);
        text += length;
    }
    /* What the outputs declare may follow from the old shapes. */
    for (size_t i = 0; i < graph->outputs.count; i++) {
        GEShape *shape = &graph->outputs.items[i].desc.shape;
        for (int axis = 0; axis < shape->rank; axis++) shape->dims[axis] = GE_UNKNOWN_DIM;
    }
    return GE_SUCCESS;
}
