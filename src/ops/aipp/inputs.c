/* Matches the blocks of a config file with a graph's inputs. */
#include "base/error.h"
#include "ops/aipp/aipp.h"
#include "ops/aipp/config.h"

#include <string.h>

static GEStatus find_input(const AippConfig *config, const char *const *names, size_t count, size_t *out_index) {
    if (!config->input_name) {
        *out_index = (size_t)config->input_rank;
        if (*out_index < count) return GE_SUCCESS;
        return INVALID("related_input_rank is %zu, but the graph has %zu inputs", *out_index, count);
    }
    NearNames near = {.wanted = config->input_name};
    for (*out_index = 0; *out_index < count; ++*out_index) {
        if (strcmp(names[*out_index], config->input_name) == 0) return GE_SUCCESS;
        near_names_offer(&near, names[*out_index]);
    }
    error_set("related_input_name: the graph has no input '%s'", config->input_name);
    near_names_report(&near);
    return GE_PARAM_INVALID;
}

GEStatus aipp_plan_inputs(const char *path, const char *const *input_names, size_t input_count, AippInput *out_inputs,
                          Arena *arena) {
    for (size_t i = 0; i < input_count; i++) out_inputs[i] = (AippInput){0};
    const char *text = aipp_read_text(path, arena);
    if (!text) return GE_PARAM_INVALID;
    AippConfigs configs;
    TRY(aipp_parse(path, text, arena, &configs));

    for (size_t block = 0; block < configs.count; block++) {
        size_t index;
        GEStatus status = find_input(&configs.items[block], input_names, input_count, &index);
        if (status == GE_SUCCESS && out_inputs[index].attrs)
            status = INVALID("the input '%s' already has an aipp_op", input_names[index]);
        if (status != GE_SUCCESS) return aipp_fail_at(path, configs.items[block].line, status);

        /* The node keeps the text, so the file may change or go once the graph is added. */
        const GEAttr attrs[] = {GE_STRING("aipp_config_path", arena_copy_string(arena, path)),
                                GE_STRING("_config_text", text), GE_INT("_config_block", (int64_t)block)};
        out_inputs[index] = (AippInput){arena_copy(arena, attrs, COUNT_OF(attrs), sizeof *attrs), COUNT_OF(attrs)};
        if (!attrs[0].string || !out_inputs[index].attrs) return GE_MEMALLOC_FAILED;
    }
    return GE_SUCCESS;
}
