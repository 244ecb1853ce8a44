/* Pooling and resizing, in both layouts. */
#include "../reduce/bench.h"

#define PLANAR(...) ((GETensorDesc){GE_SHAPE(1, __VA_ARGS__), GE_FORMAT_NCHW, GE_DT_FLOAT})
#define CHANNELS_LAST(...) ((GETensorDesc){GE_SHAPE(1, __VA_ARGS__), GE_FORMAT_NHWC, GE_DT_FLOAT})
#define PLANAR_WINDOW(size, stride)                                                                                    \
    GE_ATTRS(GE_INTS("ksize", 1, 1, size, size), GE_INTS("strides", 1, 1, stride, stride), GE_STRING("padding", "SAME"))
#define WINDOW(size, stride)                                                                                           \
    GE_ATTRS(GE_INTS("ksize", 1, size, size, 1), GE_INTS("strides", 1, stride, stride, 1), GE_STRING("padding", "SAME"))

int main(int argc, char **argv) {
    const Timing rows[] = {
        {"MaxPool", PLANAR(64, 112, 112), .attrs = PLANAR_WINDOW(3, 2)},
        {"MaxPool", PLANAR(512, 14, 14), .attrs = PLANAR_WINDOW(3, 1)},
        {"MaxPool", CHANNELS_LAST(112, 112, 64), .attrs = WINDOW(3, 2)},
        {"MaxPool", CHANNELS_LAST(224, 224, 3), .attrs = WINDOW(2, 2)},
        {"AvgPool", PLANAR(192, 35, 35), .attrs = PLANAR_WINDOW(3, 1)},
        {"AvgPool", CHANNELS_LAST(35, 35, 192), .attrs = WINDOW(3, 1)},
        {"GlobalAveragePool", PLANAR(2048, 7, 7)},
        {"GlobalAveragePool", CHANNELS_LAST(7, 7, 2048)},
        {"MaxPoolGrad",
         CHANNELS_LAST(56, 56, 64),
         .attrs = WINDOW(2, 2),
         {GE_SHAPE(1, 28, 28, 64), GE_SHAPE(1, 28, 28, 64)}},
        {"MaxPoolGrad",
         GE_DESC(GE_DT_FLOAT, 64, 28, 28, 8),
         .attrs = WINDOW(2, 2),
         {GE_SHAPE(64, 14, 14, 8), GE_SHAPE(64, 14, 14, 8)}},
        {"ResizeNearestNeighborV2", PLANAR(64, 64, 64), GE_SHAPE(128, 128)},
        {"ResizeNearestNeighborV2", CHANNELS_LAST(64, 64, 64), GE_SHAPE(128, 128)},
        {"ResizeBilinearV2", PLANAR(64, 64, 64), GE_SHAPE(128, 128)},
        {"ResizeBilinearV2", PLANAR(3, 720, 1280), GE_SHAPE(224, 224)},
        {"ResizeBilinearV2", CHANNELS_LAST(64, 64, 64), GE_SHAPE(128, 128)},
        {"ResizeBilinearV2", CHANNELS_LAST(360, 640, 3), GE_SHAPE(540, 960)},
    };
    print_timings(rows, sizeof rows / sizeof *rows, argc, argv);
    return 0;
}
