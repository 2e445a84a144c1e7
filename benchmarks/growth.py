"""Call every public function on ten times the items, and list what grows faster than its job."""

import argparse
import re
import time
import tracemalloc
import warnings
from typing import Any

import gpumat as gm
from benchmarks.calls import calls, inputs
from gpumat._timing import format_seconds

# Caches, clocks and the pool's size classes blur a ratio, and a sort may add its logarithm.
SLACK = 2
SHORTEST_SECONDS, FEWEST_BYTES = 1e-4, 2**20


def _cost(expression: str, names: dict[str, Any]) -> tuple[float, int]:
    """The seconds of one call, and all the bytes that it takes on the device and on the host."""

    def run() -> float:
        began = time.perf_counter()
        gm.compute(eval(expression, names))
        gm.synchronize()
        return time.perf_counter() - began

    run()
    seconds = min(run(), run())
    gm.release_memory()
    before = gm.memory_info().used
    tracemalloc.start()
    run()
    after, on_host = gm.memory_info(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, after.used + after.cached - before + on_host


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=(3001, 2999), help="the smaller one")
    parser.add_argument("--only", default="", help="only the calls that hold this text")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", gm.FallbackWarning)
    shapes = arguments.shape, [round(length * 10**0.5) for length in arguments.shape]
    spaces = [inputs(gm, shape, "float32") for shape in shapes]
    order = len(spaces[1]["p"]) / len(spaces[0]["p"])

    count = 0
    for _, interface, expression in calls():
        if interface != "function" or arguments.only not in expression:
            continue
        try:
            (before, held), (after, holds) = (_cost(expression, names) for names in spaces)
        except TypeError:  # it is for integers
            continue
        count += 1
        job = max(order**3, 10) if re.search(r"\bp\b", expression) else 10
        if after > SLACK * job * max(before, SHORTEST_SECONDS):
            print(f"{expression}: {format_seconds(before)}, then {format_seconds(after)}")
        if holds > SLACK * 10 * max(held, FEWEST_BYTES):
            print(f"{expression}: {held:,} bytes, then {holds:,}")
    print(f"{count} calls on {gm.device()}, at shapes {tuple(shapes[0])} and {tuple(shapes[1])}")


if __name__ == "__main__":
    main()
