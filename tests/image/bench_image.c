/* Pooling and resizing, in both layouts. */
#include "../movement/bench.h"

#define NCHW(...)                                                                                                      \
    { {GE_SHAPE(1, __VA_ARGS__), GE_FORMAT_NCHW, GE_DT_FLOAT}, 9 }
#define NHWC(...)                                                                                                      \
    { {GE_SHAPE(1, __VA_ARGS__), GE_FORMAT_NHWC, GE_DT_FLOAT}, 9 }
#define TO(height, width) .list = GE_SHAPE(height, width)
#define PLANAR_WINDOW(size, stride)                                                                                    \
    GE_ATTRS(GE_INTS("ksize", 1, 1, size, size), GE_INTS("strides", 1, 1, stride, stride), GE_STRING("padding", "SAME"))
#define WINDOW(size, stride)                                                                                           \
    GE_ATTRS(GE_INTS("ksize", 1, size, size, 1), GE_INTS("strides", 1, stride, stride, 1), GE_STRING("padding", "SAME"))

int main(int argc, char **argv) {
    const Row rows[] = {
        {"max pool 112x112 planes", "MaxPool", {NCHW(64, 112, 112)}, PLANAR_WINDOW(3, 2)},
        {"max pool 14x14 planes", "MaxPool", {NCHW(512, 14, 14)}, PLANAR_WINDOW(3, 1)},
        {"max pool 64 channels", "MaxPool", {NHWC(112, 112, 64)}, WINDOW(3, 2)},
        {"max pool 3 channels", "MaxPool", {NHWC(224, 224, 3)}, WINDOW(2, 2)},
        {"average pool planes", "AvgPool", {NCHW(192, 35, 35)}, PLANAR_WINDOW(3, 1)},
        {"average pool channels", "AvgPool", {NHWC(35, 35, 192)}, WINDOW(3, 1)},
        {"global pool planes", "GlobalAveragePool", {NCHW(2048, 7, 7)}},
        {"global pool channels", "GlobalAveragePool", {NHWC(7, 7, 2048)}},
        {"max pool gradient 64 channels",
         "MaxPoolGrad",
         {X(1, 56, 56, 64), X(1, 28, 28, 64), X(1, 28, 28, 64)},
         WINDOW(2, 2)},
        {"max pool gradient 8 channels",
         "MaxPoolGrad",
         {X(64, 28, 28, 8), X(64, 14, 14, 8), X(64, 14, 14, 8)},
         WINDOW(2, 2)},
        {"nearest planes", "ResizeNearestNeighborV2", {NCHW(64, 64, 64)}, TO(128, 128)},
        {"nearest channels", "ResizeNearestNeighborV2", {NHWC(64, 64, 64)}, TO(128, 128)},
        {"bilinear planes", "ResizeBilinearV2", {NCHW(64, 64, 64)}, TO(128, 128)},
        {"bilinear planes, shrinking", "ResizeBilinearV2", {NCHW(3, 720, 1280)}, TO(224, 224)},
        {"bilinear 64 channels", "ResizeBilinearV2", {NHWC(64, 64, 64)}, TO(128, 128)},
        {"bilinear 3 channels", "ResizeBilinearV2", {NHWC(360, 640, 3)}, TO(540, 960)},
    };
    time_rows(rows, sizeof rows / sizeof *rows, COPY_LARGER_OF_INPUT_AND_RESULT, argc, argv);
    return 0;
}
