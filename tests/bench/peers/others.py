"""Other sizes and networks than the main suite's, to check that a lead comes from a mechanism and not from a shape."""

from __future__ import annotations

from functools import partial

import numpy as np
import workloads as main
from workloads import Net, Suite


def normalise_pixels(pixels: int) -> Net:
    n = Net()
    x = n.Div(n.Sub(n.data(pixels, 3), n.weight(3)), n.weight(3, mean=1.0))
    return n.done(n.Mul(n.Relu(x), n.data(pixels, 1)))


def rms_norm_gate(rows: int, width: int) -> Net:
    """RMSNorm written out in primitives, then a SiLU gate."""
    n = Net()
    x = n.Add(n.data(rows, width), n.data(rows, width))
    scale = n.Sqrt(n.Add(n.ReduceMean(n.Mul(x, x), axes=[-1]), n.const(1e-6)))
    y = n.Mul(n.Div(x, scale), n.weight(width, mean=1.0))
    return n.done(n.Mul(y, n.Sigmoid(y)))


def dense_block(batch: int, size: int) -> Net:
    """BatchNorm before each convolution, concatenation after it, and pooling between blocks."""
    n = Net()
    x, channels = n.Relu(n.conv_bn(n.data(batch, 3, size, size), 3, 48, 3, 2)), 48
    for _ in range(3):
        for _ in range(5):
            scale, variance = (n.weight(channels, scale=0.05, mean=1.0) for _ in range(2))
            y = n.Relu(n.BatchNormalization(x, scale, n.weight(channels), n.weight(channels), variance))
            y = n.conv_bn(n.Relu(n.conv_bn(y, channels, 96, 1)), 96, 24, 3)
            x, channels = n.Concat(x, y, axis=1), channels + 24
        x = n.AveragePool(n.conv_bn(x, channels, channels // 2, 1), kernel_shape=[2, 2], strides=[2, 2])
        channels //= 2
    return n.done(n.GlobalAveragePool(x))


def grouped_blocks(batch: int, size: int) -> Net:
    n = Net()
    x = n.Relu(n.conv_bn(n.data(batch, 3, size, size), 3, 256, 5, 4))
    for groups in 32, 32, 8, 2:
        y = n.Relu(n.conv_bn(n.Relu(n.conv_bn(x, 256, 128, 1)), 128, 128, 3, group=groups))
        x = n.Relu(n.Add(n.conv_bn(y, 128, 256, 1), x))
    return n.done(n.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2]))


def u_net(size: int) -> Net:
    n = Net()
    x, channels, skips = n.data(1, 3, size, size), 3, []
    for width in 20, 40, 80:
        x = n.LeakyRelu(n.conv_bn(n.LeakyRelu(n.conv_bn(x, channels, width, 3)), width, width, 3))
        skips.append((x, width))
        x, channels = n.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), width
    for skip, width in reversed(skips):
        x = n.Concat(n.Resize(x, "", n.const([1, 1, 2, 2]), mode="nearest"), skip, axis=1)
        x, channels = n.Relu(n.conv_bn(x, channels + width, width, 3)), width
    return n.done(n.Sigmoid(n.conv_bn(x, channels, 2, 1)))


OTHERS: Suite = {
    "other_small": {
        "xlog1py_105": lambda: main.xlog1py((7, 1, 3), (7, 5, 3)),
        "relu_eltwise_997": lambda: main.relu_eltwise(997),
        "chain_900_ops": lambda: main.long_chain(300, 37),
        "mlp_batch_3": lambda: main.mlp(3, 23, 61, 47, 5),
    },
    "other_fused": {
        "xlog1py_last_3": lambda: main.xlog1py((331, 1, 3), (331, 997, 3)),
        "adam_update_prime": lambda: main.adam_update(300007),
        "normalise_pixels": lambda: normalise_pixels(250007),
        "gelu_norm_odd": lambda: main.gelu_norm(1531, 333),
        "masked_softmax_short": lambda: main.masked_softmax(24, 12, 37),
        "rms_norm_gate": lambda: rms_norm_gate(509, 1000),
    },
    "other_models": {
        "matmul_prime": lambda: main.matmul(509, 1021, 769),
        "resnet50_batch_3": lambda: main.resnet50(3, 97),
        "mobilenet_v2_batch_4": lambda: main.mobilenet_v2(4, 131),
        "bert_short": lambda: main.bert(4, 256, 4, 11),
        "bert_long": lambda: main.bert(2, 512, 8, 301),
        "dense_block": lambda: dense_block(2, 113),
        "grouped_blocks": lambda: grouped_blocks(2, 150),
        "u_net": lambda: u_net(136),
    },
}


def single(
    op: str, dtype: type, shapes: list[main.Shape], *consts: object, result: type | None = None, **attrs: object
) -> Net:
    """One operator on fed inputs of these shapes, followed by int64 constants."""
    n = Net()
    fed = [
        n.feed((n.rng.random(s) < 0.5) if dtype is np.bool_ else (1 + 9 * n.rng.random(s)).astype(dtype))
        for s in shapes
    ]
    n.output_dtype = result or dtype
    return n.done(getattr(n, op)(*fed, *(n.const(c, np.int64) for c in consts), **attrs))


def byte_matmul(rows: int, depth: int) -> Net:
    n = Net()
    x, weight = n.feed(n.rng.integers(0, 256, (rows, depth), np.uint8)), n.rng.integers(-64, 64, (depth, depth))
    n.output_dtype = np.int32
    return n.done(n.MatMulInteger(x, n.const(weight, np.int8), n.const(120, np.uint8)))


def operators(rows: int, width: int) -> main.Group:
    x, image = (rows, width), (1, width // 8, rows // 8, 64)
    floats: list[type] = [np.float32, np.float16, np.float64]
    numbers: list[type] = [*floats, np.int32, np.int64]
    table: list[tuple[str, str, list[type], list[main.Shape], tuple[object, ...], dict]] = [
        ("add", "Add", [*numbers, np.uint8], [x, x], (), {}),
        ("add_row", "Add", [*numbers, np.uint8], [x, (width,)], (), {}),
        ("div", "Div", numbers, [x, x], (), {}),
        ("max", "Max", numbers, [x, x], (), {}),
        ("pow", "Pow", [np.float32, np.float64, np.int64], [x, x], (), {}),
        ("less", "Less", numbers, [x, x], (), {"result": np.bool_}),
        ("and", "And", [np.bool_], [x, x], (), {}),
        ("not", "Not", [np.bool_], [x], (), {}),
        ("abs", "Abs", [*numbers, np.int8], [x], (), {}),
        ("tanh", "Tanh", floats, [x], (), {}),
        ("sin", "Sin", floats, [x], (), {}),
        ("cast", "Cast", [np.float16, np.float64, np.int64, np.uint8], [x], (), {"to": 1, "result": np.float32}),
        ("sum_rows", "ReduceSum", [np.float32, np.float64, np.int32, np.int64], [x], ([1],), {}),
        ("max_columns", "ReduceMax", [*numbers, np.uint8], [x], (), {"axes": [0]}),
        ("argmax", "ArgMax", [np.float32, np.int32], [x], (), {"axis": 1, "result": np.int64}),
        ("cumsum", "CumSum", [np.float32, np.int64], [x], (1,), {"exclusive": 1}),
        ("softmax", "Softmax", floats, [x], (), {}),
        ("layer_norm", "LayerNormalization", floats, [x, (width,), (width,)], (), {}),
        ("transpose", "Transpose", [np.float32, np.float16, np.int64, np.uint8], [x], (), {}),
        ("concat", "Concat", [np.float32, np.uint8], [x, x], (), {"axis": 1}),
        ("slice", "Slice", [np.float32, np.uint8], [x], ([1], [width], [1], [2]), {}),
        ("pad", "Pad", [np.float32, np.uint8], [x], ([1, 2, 3, 4],), {}),
        ("gather", "Gather", [np.float32, np.int64], [x], (list(range(rows - 1, 0, -2)),), {}),
        ("tile", "Tile", [np.float32], [x], ([1, 2],), {}),
        ("matmul", "MatMul", [np.float32, np.float64, np.int32], [x, (width, 64)], (), {}),
        ("max_pool", "MaxPool", [np.float32, np.uint8], [image], (), {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("average_pool", "AveragePool", [np.float32], [image], (), {"kernel_shape": [2, 2], "strides": [2, 2]}),
        ("conv", "Conv", [np.float32], [image, (8, width // 8, 3, 3)], (), {"pads": [1] * 4}),
    ]
    group: main.Group = {
        f"{name}_{np.dtype(dtype).name}_{rows}x{width}": partial(single, op, dtype, shapes, *consts, **attrs)
        for name, op, dtypes, shapes, consts, attrs in table
        for dtype in dtypes
    }
    group[f"matmul_uint8_{rows}x{width}"] = partial(byte_matmul, rows, width)
    return group


OTHERS |= {"small_operators": operators(24, 40), "large_operators": operators(1000, 1000)}
