/* Examples for the built-in operators whose valid calls cannot be guessed, or only dull ones. */
#include "base/options.h"
#include "debug/check/example.h"

#define UNIT "strides=[1,1,1,1], pads=[0,0,0,0]"
#define SAME "strides=[1,1,1,1], pads=[1,1,1,1]"
#define HALVING "strides=[1,2,2,1], pads=[1,1,1,1]"
#define WINDOW "ksize=[1,2,2,1], strides=[1,2,2,1], padding=\"VALID\""
#define WINDOW_V2 "ksize=[1,1,3,3], strides=[1,1,1,1], pads=[1,1,1,1]"
#define RECURRENT(gates)                                                                                               \
    "[t,n,i], [1," gates "h,i], [1," gates "h,h]; _outputs=1 | [t,n,i], [2," gates "h,i], [2," gates "h,h], -, "       \
    "int32[n] in 0..t+1, [2,n,h]; direction=\"bidirectional\""
#define WORLD "group=\"hccl_world_group\""
#define QUANTIZED(shape) "uint8" shape ", float32[]={0.5}, uint8[]={3}, "

static const struct {
    const char *types, *examples;
} table[] = {
    /* Convolutions */
    {"Conv2D", "NHWC[n,h,w,c], HWCN[1,1,c,o], [o]; " UNIT " | NHWC[1,h,w,8c], HWCN[3,3,8c,8o]; " SAME
               " | NCHW[n,c,h,w], NCHW[o,c,3,3], [o]; " SAME " | NHWC[n,h,w,2c], HWCN[3,3,c,2o]; groups=2, " HALVING},
    {"Conv2DBackpropFilter",
     "[n,h,w,c], int32[4]={3,3,c,o}, [n,h,w,o]; " SAME " | [n,2h,2w,c], int32[4]={3,3,c,o}, [n,h,w,o]; " HALVING},
    {"Conv2DBackpropFilterD", "[n,h,w,5], [n,h,w,19]; filter_size=[3,3,5,19], " SAME},
    {"Conv2DBackpropInput",
     "int32[4]={n,h,w,c}, [3,3,c,o], [n,h,w,o]; " SAME " | int32[4]={n,2h,2w,c}, [3,3,c,o], [n,h,w,o]; " HALVING},
    {"Conv2DBackpropInputD", "[3,3,5,o], [2,7,9,o]; input_size=[2,7,9,5], " SAME},
    {"Conv2DTranspose", "int32[4]={n,2h,2w,c}, [n,h,w,o], [3,3,c,o], [c]; " HALVING},
    {"DepthwiseConv2D",
     "[n,h,w,c], [3,3,c,1], [c]; " SAME " | [n,h,w,c], [3,3,c,2]; " HALVING " | [1,h+2,w+2,c], [5,5,c,1]; " SAME},
    {"DepthwiseConv2DBackpropFilter", "[n,h,w,c], int32[4]={3,3,c,1}, [n,h,w,c]; " SAME},
    {"DepthwiseConv2DBackpropInput", "int32[4]={n,2h,2w,c}, [3,3,c,1], [n,h,w,c]; " HALVING},
    {"OnnxConv", "[n,c,w+2], [o,c,3], [o] | [n,c,h,w], [o,c,3,3]; pads=[2,2,2,2], dilations=[2,2] | "
                 "[1,4c,h,w], [4o,c,3,3]; group=4, pads=[1,1,1,1] | [1,c,d+1,h+1,w+1], [o,c,2,2,2]; strides=[2,1,2]"},
    {"OnnxConvTranspose", "[n,c,w], [c,o,3], [o] | [n,c,h,w], [c,o,2,2]; strides=[2,2]"},
    {"OnnxConvInteger", "uint8[n,c,h+1,w+1], uint8[o,c,2,2], uint8[]"},
    {"OnnxQLinearConv", QUANTIZED("[n,c,h+1,w+1]") QUANTIZED("[o,c,2,2]") "float32[]={4}, uint8[]={7}, int32[o]"},
    {"OnnxDeformConv", "[1,c,h+1,w+1], [o,c,2,2], [1,8,h,w], [o], [1,4,h,w]"},
    {"OnnxCol2Im", "[n,4c,w], int64[2]={2,w+1}, int64[2]={2,2}"},

    /* Products */
    {"MatMul MatMulV2 OnnxGemm",
     "[m,k], [k,n] | [m,k], [k,n], [n] | [k,k], [k,k] | [1,k], [k,n] | [4m,16k], [16k,16n]"},
    {"BatchMatMul BatchMatMulV2 OnnxMatMul", "[m,k], [k,n] | [b,m,k], [b,k,n] | [b,1,m,k], [c,k,n] | [b,k,k], [k,k]"},
    {"OnnxQLinearMatMul", QUANTIZED("[m,k]") QUANTIZED("[k,n]") "float32[]={4}, uint8[]={7}"},
    {"Einsum", "[b,m,k], [b,n,k]; equation=\"bmk,bnk->bnm\", N=2 | [a,a]; equation=\"ii->i\", N=1"},
    {"OnnxEinsum", "[m,k], [k,n]; equation=\"mk,kn\" | [a,b,c]; equation=\"abc->ca\""},
    {"OnnxDet", "[a,a] | [b,a,a]"},
    {"OnnxAttention",
     "[b,h,q,d], [b,h,k,d], [b,h,k,v]; _outputs=1 | [1,2h,q,d], [1,h,k,d], [1,h,k,v], [q,k]; _outputs=1 | "
     "[b,2,q,d], [b,2,q,d], [b,2,q,d]; is_causal=1, _outputs=1"},
    {"PromptFlashAttention",
     "[b,q,2d], [b,k,2d], [b,k,2d]; num_heads=2 | [b,q,d], [b,k,d], [b,k,d], -, bool[q,k]; num_heads=1"},
    {"OnnxRotaryEmbedding",
     "[b,h,t,2d], [b,t,d], [b,t,d] | [b,h,t,2d], [p,d], [p,d], int64[b,t] in 0..p; interleaved=1"},
    {"OnnxRNN", RECURRENT("")},
    {"OnnxGRU", RECURRENT("3")},
    {"OnnxLSTM", RECURRENT("4")},

    /* Images */
    {"AvgPool MaxPool", "[n,2h,2w,c]; " WINDOW " | [n,h,w,c]; ksize=[1,3,3,1], strides=[1,2,2,1], padding=\"SAME\""},
    {"AvgPoolV2 MaxPoolV3", "[n,c,h,w]; " WINDOW_V2 " | [n,c,h+2,w+2]; ksize=[1,1,3,2], strides=[1,1,2,2]"},
    {"AvgPoolGrad", "int32[4]={n,2h,2w,c}, [n,h,w,c]; " WINDOW},
    {"AvgPoolV2Grad", "int32[4]={n,c,h,w}, [n,c,h,w]; " WINDOW_V2},
    {"MaxPoolGrad", "[n,2h,2w,c], [n,h,w,c], [n,h,w,c]; " WINDOW},
    {"MaxPoolV3Grad", "[n,c,h,w], [n,c,h,w], [n,c,h,w]; " WINDOW_V2},
    {"OnnxAveragePool OnnxLpPool OnnxMaxPool",
     "[n,c,w+2]; kernel_shape=[3], strides=[2] | [n,c,h,w]; kernel_shape=[3,3], "
     "pads=[1,1,1,1], _outputs=1 | [1,c,d+1,h+1,w+1]; kernel_shape=[2,2,2], strides=[2,2,2], ceil_mode=1"},
    {"OnnxMaxUnpool", "[n,c,h,w], int64[n,c,h,w] in 0..4; kernel_shape=[2,2], strides=[2,2]"},
    {"Resize OnnxResize",
     "[n,c,h,w], -, -, int64[4]={n,c,y,x} | [n,c,h,w], -, -, int64[4]={n,c,y,x}; mode=\"linear\" | "
     "[n,c,h,w], -, float32[4]={1,1,2,1.5}; mode=\"cubic\""},
    {"ResizeBilinearV2 ResizeNearestNeighborV2", "NHWC[n,h,w,c], int32[2]={y,x} | NCHW[n,c,h,w], int32[2]={y,x}"},
    {"OnnxAffineGrid", "[n,2,3], int64[4]={n,1,h,w}"},
    {"OnnxGridSample", "[n,c,h,w], [n,y,x,2] | [n,c,h,w], [n,y,x,2]; mode=\"nearest\", padding_mode=\"reflection\""},
    {"OnnxRoiAlign", "[n,c,h,w], [r,4] in 0..8, int64[r] in 0..n; output_height=2, output_width=3"},
    {"NonMaxSuppressionV3", "[n,4], [n], int32[]={k}, []={0.5}, []={0}"},
    {"NonMaxSuppressionV6 OnnxNonMaxSuppression", "[b,n,4], [b,c,n], int64[1]={k}, float32[1]={0.5}, float32[1]={0}"},
    {"TransData",
     "[n,c,h,w]; src_format=\"NCHW\", dst_format=\"NHWC\" | [h,w,c,n]; src_format=\"HWCN\", dst_format=\"NCHW\""},

    /* Reductions and norms */
    {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd OnnxReduceSum",
     "[a], int64[1]={0} | [b,a], int64[1]={1} | [c,b,a], int64[1]={1} | [c,b,a], int64[2]={0,2}"},
    {"SoftmaxV2 LogSoftmaxV2", "[a] | [b,a] | [c,b,a]; axes=[1]"},
    {"LayerNorm", "[a], [a], [a] | [b,a], [a], [a]; begin_norm_axis=1, begin_params_axis=1"},
    {"BatchNorm", "[n,h,w,c], [c], [c], [c], [c] in 0.5..2; _outputs=1 | [n,c,h,w], [c], [c]; data_format=\"NCHW\""},
    {"BatchNormGrad", "[n,h,w,c], [n,h,w,c], [c], [c], [c] in 0.5..2"},
    {"OnnxMeanVarianceNormalization", "[n,c,h,w]"},
    {"InstanceNorm", "[n,d,h,w,c], [c], [c]; data_format=\"NDHWC\" | NCHW[n,c,h,w], [c], [c]"},
    {"OnnxInstanceNormalization", "[n,c,w], [c], [c] | [n,c,h,w], [c], [c]"},
    {"OnnxBatchNormalization",
     "[n,c,w], [c], [c], [c], [c] in 0.5..2; _outputs=1 | [n,c,w], [c], [c], [c], [c]; training_mode=1"},
    {"OnnxTopK", "[b,a], -; k=1, _opset=9 | [b,a], int64[1]={a} | [2k,a], int64[1]={k}; axis=0, largest=0"},
    {"OnnxNegativeLogLikelihoodLoss OnnxSoftmaxCrossEntropyLoss",
     "[n,c], int64[n] in 0..c, [c]; _outputs=1 | [n,c,d], int64[n,d] in 0..c; reduction=\"none\", _outputs=1"},

    /* Movement */
    {"Transpose",
     "[b,a], int32[2]={1,0} | [c,b,a], int32[3]={1,0,2} | [c,b,a], int32[3]={0,2,1} | [d,c,b,a], int32[4]={3,1,0,2}"},
    {"Slice", "[b+2,a+3], int32[2]={1,2}, int32[2]={b,a}"},
    {"SplitV", "[c,2a], int32[2]={a-1,a+1}, int32[]={1}; num_split=2"},
    {"Unpack", "[b,2,a]; num=2, axis=1 | [a,3]; num=3, axis=1, _outputs=3"},
    {"StridedSliceGrad", "int32[2]={b,2a}, int32[2]={0,1}, int32[2]={b,2a}, int32[2]={1,2}, [b,a]"},
    {"Pad", "[a], int32[1,2]={p,q} | [c,b,a], int32[3,2]={0,1,p,0,2,q}"},
    {"PadV3", "[b,a], int32[4]={1,0,p,q}, [] | [b+1,a+2], int32[4]={1,0,2,1}; mode=\"reflect\""},
    {"OnnxPad", "[b,a], int64[4]={1,p,0,q}, [] | [b,a], int64[4]={1,p,0,q}; mode=\"edge\" | [b,a], int64[4]={2,p,0,q}; "
                "mode=\"wrap\""},
    {"GatherV2", "[n], int32[k] in 0..n, int32[]={0} | [b,n,c], int64[k,2] in 0..n, int32[]={1}"},
    {"OnnxGather", "[n,c], int64[k] in -n..n | [c,n], int32[k] in 0..n; axis=1"},
    {"GatherElements OnnxGatherElements", "[n], int32[k] in 0..n | [n,c], int64[k,c] in 0..n"},
    {"GatherNd OnnxGatherND", "[n,c], int64[k,1] in 0..n | [n,n,c], int64[k,2] in 0..n"},
    {"ScatterElements OnnxScatter", "[n,c], int64[k,c] in 0..n, [k,c]"},
    {"OnnxScatterElements",
     "[n,c], int64[k,c] in 0..n, [k,c] | [c,n], int64[c,k] in 0..n, [c,k]; axis=1, reduction=\"add\""},
    {"ScatterNdUpdate TensorScatterUpdate OnnxScatterND",
     "[n,c], int64[k,1] in 0..n, [k,c] | [n,n], int64[k,2] in 0..n, [k]"},
    {"OnnxTensorScatter", "[b,2t,d], [b,t,d], int64[b] in 0..t"},
    {"UnsortedSegmentSum", "[k,c], int32[k] in 0..n, int32[]={n}"},
    {"OnnxOneHot", "int64[k] in 0..n, int64[]={n}, [2]"},
    {"OnnxReverseSequence", "[t,b,c], int64[b] in 1..t+1"},
    {"OnnxCompress", "[b,a], bool[b]; axis=0 | [b,a], bool[a]; axis=1 | [b,a], bool[a]"},

    /* Training */
    {"Gradient", "[b,a], int32[1]={1}, [b]; type=\"ReduceSum\", port_sizes=[1,1], output_count=1, dy_positions=[0], "
                 "dx_positions=[0], _outputs=1"},
    {"ApplyAdam", "[a], [a], [a], [], [], [], [], [], [], [a]"},
    {"ApplyRMSProp", "[a], [a], [a], [], [], [], [], [a]"},
    {"ApplyAdadelta", "[a], [a], [a], [], [], [], [a]"},
    {"ApplyAdagrad", "[a], [a], [], [a]"},
    {"ApplyGradientDescent", "[a], [], [a]"},
    {"SparseSoftmaxCrossEntropyWithLogits", "[n,c], int32[n] in 0..c"},
    {"HcomAllReduce", "[b,a]; reduction=\"sum\", " WORLD},
    {"HcomAllGather", "[b,a]; rank_size=1, " WORLD},
    {"HcomReduceScatter", "[b,a]; reduction=\"max\", rank_size=1, " WORLD},
    {"HcomBroadcast", "[a], [b]; root_rank=0, " WORLD},
    {"ApplyMomentum ApplyKerasMomentum", "[a], [a], [], [a], [] | [b,a], [b,a], [], [b,a], []"},

    /* The rest */
    {"OnnxBitShift", "[b,a], [a]; direction=\"LEFT\" | [a], [a]; direction=\"RIGHT\""},
    {"OnnxDFT", "[b,n,1] | [b,n,2]; inverse=1"},
    {"OnnxRandomNormal OnnxRandomUniform", "; shape=[3,70] | ; shape=[5], seed=1"},
    {"OnnxSTFT", "[b,n+8,1], int64[]={3}, [8]"},
};

const char *builtin_examples(const char *type) {
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (find_listed_name(table[i].types, type)) return table[i].examples;
    return NULL;
}
