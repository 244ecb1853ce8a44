"""Times a training step of minige and of PyTorch in turns, on the same cores.

    python tests/train/compare_pytorch.py build/tests/bench_train_step

The models are those of bench_step.c. PyTorch gets the best of its memory formats, thread counts and SGD versions.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Callable

import torch
from torch import nn

SIDE, CLASSES = 28, 10


def make_model(name: str) -> nn.Module:
    if name == "mlp":
        hidden = [nn.Linear(SIDE * SIDE, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()]
        return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, CLASSES))
    blocks = [
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        for inputs, outputs in [(1, 16), (16, 32)]
    ]
    return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(32 * (SIDE // 4) ** 2, CLASSES))


def make_step(name: str, batch: int, layout: torch.memory_format, fused: bool, threads: int) -> Callable[[], None]:
    model = make_model(name)
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=layout)
    images = (torch.rand(batch, 1, SIDE, SIDE) * 2 - 1).to(memory_format=layout)
    labels = torch.arange(batch) % CLASSES
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-6, momentum=0.9, fused=fused)

    def step() -> None:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images), labels))
        optimiser.step()

    return step


def time_step(step: Callable[[], None], seconds: float) -> float:
    """The median microseconds of a warm step."""
    for _ in range(3):
        step()
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def time_minige(program: str, name: str, batch: int, seconds: float) -> float:
    time.sleep(0.05)  # PyTorch's idle threads stop spinning
    line = subprocess.run([program, name, str(batch), str(seconds)], check=True, capture_output=True, text=True).stdout
    return float(line.split()[-2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.3, help="of each timing")
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    print(f"PyTorch {torch.__version__}, {cores} cores\n\n| Model | Batch | minige, us | PyTorch, us | Ratio |")
    print("|---|---:|---:|---:|---:|")
    for name, batch in itertools.product(["mlp", "cnn"], [8, 256]):
        layouts = [torch.contiguous_format] + [torch.channels_last] * (name == "cnn")
        steps = [make_step(name, batch, *way) for way in itertools.product(layouts, [False, True], {1, cores})]
        best = min(steps, key=lambda step: time_step(step, arguments.seconds / 5))
        rounds = [
            (time_minige(arguments.program, name, batch, arguments.seconds), time_step(best, arguments.seconds))
            for _ in range(arguments.rounds)
        ]
        ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"| {name.upper()} | {batch} | {ours:.0f} | {theirs:.0f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
