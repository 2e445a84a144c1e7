"""Scripts whose time is mostly compiling. Each prints its seconds, the device being ready."""

from benchmarks.numpy_code import PROGRAMS


def small_programs(module: str) -> str:
    return f"""
import importlib, time, {module} as xp
xp.asarray([1.0]).tolist()
examples = [importlib.import_module(f"examples.{{name}}") for name in {list(PROGRAMS)}]
began = time.perf_counter()
for example, (size, _) in zip(examples, {list(PROGRAMS.values())}):
    example.np = xp
    example.run(*map(xp.asarray, example.make_inputs(size))).tolist()
print(time.perf_counter() - began)"""


def ten_operations(module: str) -> str:
    return f"""
import time, {module} as xp
x, y = xp.ones((2, 300, 300), "float32")
(x - y)[0, 0].item()
began = time.perf_counter()
z = xp.exp(-((x - y) * (x + y))) * 0.5 + xp.sqrt(abs(x)) / y
z[0, 0].item()
print(time.perf_counter() - began)"""


def changing_branches(module: str) -> str:
    return f"""
import random, time, {module} as xp
x, y = xp.ones((2, 32, 32), "float32")
(x - y).tolist()
steps = [lambda x: x + y, lambda x: x * 0.5, lambda x: y - x, abs, lambda x: xp.minimum(x, y)]
random.seed(0)
began = time.perf_counter()
for _ in range(20_000):
    for step in random.choices(steps, k=8):
        x = step(x)
    x[0, 0].item()
print(time.perf_counter() - began)"""


SCRIPTS = {
    "each small program once": (small_programs, 3),
    "a ten-operation expression": (ten_operations, None),
    "20,000 steps of eight random operations": (changing_branches, 1),
}
