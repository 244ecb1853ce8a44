/* The kernels that move elements. */
#include "bench.h"

#define BELOW(bound, ...)                                                                                              \
    { GE_DESC(GE_DT_INT64, __VA_ARGS__), (bound)-1 }
#define FLAGS(...)                                                                                                     \
    { GE_DESC(GE_DT_BOOL, __VA_ARGS__), 2 }
#define PERM(...) GE_ATTRS(GE_INTS("perm", __VA_ARGS__))
#define AXIS(axis) GE_ATTRS(GE_INT("axis", axis))
#define ON_LAST(start, end) GE_ATTRS(GE_INTS("starts", start), GE_INTS("ends", end), GE_INTS("axes", -1))
#define PADS(mode, ...) GE_ATTRS(GE_STRING("mode", mode), GE_INTS("pads", __VA_ARGS__))

int main(int argc, char **argv) {
    const Row rows[] = {
        {"transpose 16x24", "OnnxTranspose", {X(16, 24)}},
        {"transpose 197x197", "OnnxTranspose", {X(197, 197)}},
        {"transpose 1024x1024", "OnnxTranspose", {X(1024, 1024)}},
        {"transpose 1001x1003", "OnnxTranspose", {X(1001, 1003)}},
        {"transpose 4096x4096", "OnnxTranspose", {X(4096, 4096)}},
        {"transpose int8 1000x1000", "OnnxTranspose", {OF(GE_DT_INT8, 1000, 1000)}},
        {"transpose float16 1000x1000", "OnnxTranspose", {OF(GE_DT_FLOAT16, 1000, 1000)}},
        {"transpose double 500x500", "OnnxTranspose", {OF(GE_DT_DOUBLE, 500, 500)}},
        {"transpose 64 channels last", "OnnxTranspose", {X(1, 64, 56, 56)}, PERM(0, 2, 3, 1)},
        {"transpose 64 channels first", "OnnxTranspose", {X(1, 56, 56, 64)}, PERM(0, 3, 1, 2)},
        {"transpose 3 channels last", "OnnxTranspose", {X(1, 3, 224, 224)}, PERM(0, 2, 3, 1)},
        {"transpose 3 channels first", "OnnxTranspose", {X(1, 224, 224, 3)}, PERM(0, 3, 1, 2)},
        {"transpose uint8 3 first", "OnnxTranspose", {OF(GE_DT_UINT8, 1, 480, 640, 3)}, PERM(0, 3, 1, 2)},
        {"transpose 6 channels last", "OnnxTranspose", {X(1, 6, 160, 160)}, PERM(0, 2, 3, 1)},
        {"transpose channel shuffle", "OnnxTranspose", {X(784, 2, 58)}, PERM(0, 2, 1)},
        {"transpose 3x3 batch", "OnnxTranspose", {X(20000, 3, 3)}, PERM(0, 2, 1)},
        {"transpose heads", "OnnxTranspose", {X(1, 128, 12, 64)}, PERM(0, 2, 1, 3)},
        {"depth to space", "OnnxDepthToSpace", {X(1, 16, 112, 112)}, GE_ATTRS(GE_INT("blocksize", 2))},
        {"space to depth", "OnnxSpaceToDepth", {X(1, 4, 224, 224)}, GE_ATTRS(GE_INT("blocksize", 2))},
        {"slice half of 64", "OnnxSlice", {X(4096, 64)}, ON_LAST(32, 64)},
        {"slice 4 of 85", "OnnxSlice", {X(8400, 85)}, ON_LAST(0, 4)},
        {"tile rows", "Tile", {X(512, 24)}, .list = GE_SHAPE(4, 4)},
        {"concat small", "OnnxConcat", {X(4, 16), X(4, 16)}, AXIS(1)},
        {"concat planes", "OnnxConcat", {X(1, 128, 784), X(1, 32, 784)}, AXIS(1)},
        {"concat channels", "OnnxConcat", {X(784, 128), X(784, 32)}, AXIS(1)},
        {"concat 2 + 2", "OnnxConcat", {X(30000, 2), X(30000, 2)}, AXIS(1)},
        {"concat 1 + 1 + 1", "OnnxConcat", {X(50000, 1), X(50000, 1), X(50000, 1)}, AXIS(1)},
        {"concat large", "OnnxConcat", {X(2048, 1024), X(2048, 1024)}, AXIS(1)},
        {"pad 56x56 planes", "OnnxPad", {X(64, 56, 56)}, PADS("constant", 0, 1, 1, 0, 1, 1)},
        {"pad 7x7 planes", "OnnxPad", {X(512, 7, 7)}, PADS("constant", 0, 1, 1, 0, 1, 1)},
        {"pad channels last", "OnnxPad", {X(56, 56, 64)}, PADS("constant", 1, 1, 0, 1, 1, 0)},
        {"pad reflect", "OnnxPad", {X(3, 224, 224)}, PADS("reflect", 0, 4, 4, 0, 4, 4)},
        {"gather small", "OnnxGather", {X(100, 16), BELOW(100, 8)}},
        {"gather embeddings", "OnnxGather", {X(8000, 384), BELOW(8000, 512)}},
        {"gather columns", "OnnxGather", {X(256, 1000), BELOW(1000, 500)}, AXIS(1)},
        {"gather elements last", "OnnxGatherElements", {X(256, 512), BELOW(512, 256, 512)}, AXIS(1)},
        {"gather elements first", "OnnxGatherElements", {X(256, 512), BELOW(256, 256, 512)}, AXIS(0)},
        {"gather tuples", "OnnxGatherND", {X(100, 100, 16), BELOW(100, 8000, 2)}},
        {"scatter rows", "OnnxScatterND", {X(2000, 128), BELOW(2000, 500, 1), X(500, 128)}},
        {"scatter elements", "OnnxScatterElements", {X(256, 512), BELOW(512, 256, 128), X(256, 128)}, AXIS(1)},
        {"segment sum", "UnsortedSegmentSum", {X(4000, 64), BELOW(2000, 4000)}, .list = GE_SHAPE(2000)},
        {"unique", "OnnxUnique", {BELOW(5000, 100000)}},
        {"trilu", "Trilu", {X(4, 256, 256)}},
        {"non-zero", "OnnxNonZero", {FLAGS(512, 512)}},
        {"compress", "OnnxCompress", {X(200000), FLAGS(200000)}},
    };
    time_rows(rows, sizeof rows / sizeof *rows, COPY_RESULT, argc, argv);
    return 0;
}
