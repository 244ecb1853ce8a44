"""Checks that `minige run` matches ONNX Runtime on real models, which it fetches or exports on first use."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from catalog import MODELS, Feed
from numpy.typing import NDArray

TOLERANCE = 1e-4  # of each output's largest value


def model_file(name: str, folder: Path) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        unfinished.unlink(missing_ok=True)
        MODELS[name].make(unfinished)
        unfinished.replace(path)
    return path


def run_minige(minige: Path, model: Path, feed: Feed, output_count: int) -> list[NDArray[Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(minige), "run", str(model), "--output-dir", folder]
        for name, value in feed.items():
            np.save(f"{folder}/{name}.npy", value)
            command += ["--input", f"{name}={folder}/{name}.npy"]
        subprocess.run(command, check=True)
        return [np.load(f"{folder}/output_{i}.npy") for i in range(output_count)]


def relative_error(got: NDArray[Any], want: NDArray[Any]) -> float:
    if got.shape != want.shape or got.dtype != want.dtype or not want.any():
        return float("inf")
    return float(np.abs(got - want).max() / np.abs(want).max())


def matches(minige: Path, name: str, model: Path) -> bool:
    reference = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    errors = []
    for feed in MODELS[name].feeds():
        wanted = reference.run(None, feed)
        try:
            errors.append(np.max([*map(relative_error, run_minige(minige, model, feed, len(wanted)), wanted)]))
        except subprocess.CalledProcessError:
            errors.append(float("inf"))
        shape = list(next(iter(feed.values())).shape)
        print(f"{name:16} {shape!s:20} {errors[-1]:8.1e} {'ok' if errors[-1] <= TOLERANCE else 'FAILED'}", flush=True)
    return all(error <= TOLERANCE for error in errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minige", type=Path, help="the command to check")
    parser.add_argument("--only", action="append", choices=MODELS, help="check this model; may be repeated")
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache/minige/models", help="keeps the models")
    args = parser.parse_args()
    results = [matches(args.minige, name, model_file(name, args.folder)) for name in args.only or MODELS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
