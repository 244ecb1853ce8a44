/* The AIPP config file: `aipp_op { key: value ... }` blocks in protobuf's text format. */
#pragma once

#include "base/memory.h"

enum { AIPP_YUV420SP, AIPP_XRGB8888, AIPP_RGB888, AIPP_YUV400 };

enum { AXIS_H, AXIS_W, AIPP_MAX_SIZE = 4096 };

/* One block, checked as far as it can be without the graph. Sizes of a step that is switched off are zero. */
typedef struct {
    int line;
    int32_t input_rank;
    const char *input_name; /* NULL: `input_rank` picks the input */
    int32_t mode, format;
    int32_t source_size[2];
    int32_t crop, crop_start[2], crop_size[2];
    int32_t swap_rbuv, swap_ax;
    int32_t csc, matrix[3][3], input_bias[3], output_bias[3];
    int32_t mean[4];
    float min[4], scale[4];
    int32_t padding, pad_before[2], pad_after[2];
    float pad_value;
} AippConfig;

typedef LIST(AippConfig) AippConfigs;

/* The file's text. Like the blocks, it lives in `arena`. */
const char *aipp_read_text(const char *path, Arena *arena);

/* Gives at least one block. `path` is for messages. */
GEStatus aipp_parse(const char *path, const char *text, Arena *arena, AippConfigs *out_configs);

/* Puts the file and the line in front of the message. */
GEStatus aipp_fail_at(const char *path, int line, GEStatus status);
