"""Prints the CPU time that the Python API costs the calling thread, while recording."""

import tempfile
import time
import timeit
from collections.abc import Callable

import torch

import rooftrace
import rooftrace.torch


def show(what: str, call: Callable[[], object]) -> None:
    calls = 5000
    best_s = min(timeit.repeat(call, timer=time.thread_time, number=calls, repeat=15))
    print(f"{best_s / calls * 1e6:6.2f} µs  {what}")


@rooftrace.op("decorated", flops=2, bytes=2, precision="f16")
def decorated() -> None:
    pass


def block() -> None:
    with rooftrace.op("block", flops=2, bytes=2, precision="f16"):
        pass


def main() -> None:
    square = torch.ones(2, 2)
    with tempfile.TemporaryDirectory() as folder, rooftrace.profile(folder):
        assert rooftrace.is_active()
        show("a decorated function", decorated)
        show("a new op in a with block", block)
        show("a 2 x 2 product, alone", lambda: square.mm(square))
        with rooftrace.torch.ops():
            show("the same as an op", lambda: square.mm(square))
            rooftrace.pause()
            show("the same, paused", lambda: square.mm(square))


if __name__ == "__main__":
    try:
        main()
    except rooftrace.Error as error:
        # It launches no kernel.
        if error.kind != "nothing_recorded":
            raise
