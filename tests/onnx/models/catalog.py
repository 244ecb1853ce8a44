"""The real models: how each is fetched or exported, and the inputs that it is checked on."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Feed = dict[str, NDArray[Any]]
OPSET = 17


@dataclass(frozen=True)
class Model:
    make: Callable[[Path], None]  # writes the ONNX file
    feeds: Callable[[], list[Feed]]


def images(size: int, *batches: int) -> Callable[[], list[Feed]]:
    return lambda: [{"image": np.random.default_rng(n).random((n, 3, size, size), np.float32)} for n in batches]


def tokens(names: list[str], *shapes: tuple[int, int]) -> Callable[[], list[Feed]]:
    def feed(batch: int, length: int) -> Feed:
        rng = np.random.default_rng(length)
        used = np.concatenate([[length], rng.integers(1, length + 1, batch - 1)])
        values = {
            "input_ids": rng.integers(1000, 30000, (batch, length)),
            "attention_mask": np.arange(length) < used[:, None],
            "token_type_ids": np.zeros((batch, length)),
        }
        return {name: values[name].astype(np.int64) for name in names}

    return lambda: [feed(*shape) for shape in shapes]


def export(network: torch.nn.Module, feed: Feed, path: Path, free_axes: dict[int, str]) -> None:
    import torch

    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(map(torch.from_numpy, feed.values())),
            path,
            input_names=list(feed),
            dynamic_axes=dict.fromkeys(feed, free_axes),
            opset_version=OPSET,
            dynamo=False,
        )


def seeded(build: Callable[[], torch.nn.Module], size: int) -> torch.nn.Module:
    """Random weights, with batch norms fitted to them so that the signal neither dies nor explodes."""
    import torch

    torch.manual_seed(0)
    network = build().eval()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = None
    with torch.no_grad():
        network(torch.rand(8, 3, size, size))
    return network


def minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    path.symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def resnet50(path: Path) -> None:
    import timm

    export(timm.create_model("resnet50.a1_in1k", pretrained=True), images(224, 1)()[0], path, {0: "batch"})


def distilgpt2(path: Path) -> None:
    import torch
    from transformers import AutoModelForCausalLM

    class Logits(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> Any:
            # The library's own way of building this mask cannot be traced.
            places = torch.arange(ids.shape[1])
            visible = (places <= places[:, None]) & mask.bool()[:, None, None, :]
            bias = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
            return self.model(input_ids=ids, attention_mask=bias, use_cache=False).logits

    export(Logits(), tokens(["input_ids", "attention_mask"], (2, 8))()[0], path, {0: "batch", 1: "length"})


def torchvision_model(name: str, size: int, free_axes: dict[int, str], **settings: object) -> Callable[[Path], None]:
    def make(path: Path) -> None:
        from torchvision.models import get_model

        export(seeded(lambda: get_model(name, weights=None, **settings), size), images(size, 1)()[0], path, free_axes)

    return make


def single_path_nas(path: Path) -> None:
    import timm

    export(seeded(lambda: timm.create_model("spnasnet_100"), 224), images(224, 1)()[0], path, {0: "batch"})


MODELS = {
    "minilm": Model(
        minilm, tokens(["input_ids", "attention_mask", "token_type_ids"], (1, 1), (1, 7), (1, 128), (3, 33), (8, 64))
    ),
    "resnet50": Model(resnet50, images(224, 1, 3)),
    "distilgpt2": Model(distilgpt2, tokens(["input_ids", "attention_mask"], (1, 1), (1, 64), (2, 19))),
    "mobilenet_v2": Model(torchvision_model("mobilenet_v2", 224, {0: "batch"}), images(224, 1, 3)),
    "deeplabv3": Model(
        torchvision_model("deeplabv3_mobilenet_v3_large", 257, {0: "batch"}, weights_backbone=None), images(257, 1, 2)
    ),
    "ssd": Model(torchvision_model("ssdlite320_mobilenet_v3_large", 320, {}, weights_backbone=None), images(320, 1)),
    "single_path_nas": Model(single_path_nas, images(224, 1, 3)),
}
