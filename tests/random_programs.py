"""Random programs of views, writes, frees and expressions, run beside NumPy."""

import hashlib

import numpy as np

import gpumat as gm

ORDER = 35  # rows of float32 and int32 are padded

VIEWS = ["{a}.T", "{a}[::-1]", "{a}[:, ::-1]", "{a}[...]", "{a}.reshape(-1)[::-1].reshape(n, n)"]
# Arithmetic is exact to the bit, so these must equal NumPy's results.
EXPRESSIONS = [
    "{a} + {b}",
    "{a} - {b}[3]",
    "{a} * {b}",
    "{a} * 3 - {b}",
    "xp.maximum({a}, {b}[:, 2:3])",
    "xp.where({a} > {b}, {a}, 1)",
    "abs({a})",
    "{a}.copy()",
    "({a} + {b}) * ({a} - {c})",
    "{a} - {b}[2, 5]",
    "{a}.astype('float32') / 7",
    "({a} > 0).astype('int32')",
    "{a} - ({b} * 2).max(0)",
    "{a} + ({b} - {c}).min()",
]
WRITES = [
    "{a}[...] = {same}",
    "{a} += {same}",
    "{a} -= {same} * 2",
    "{a}[1:] = {same}[:-1] + 1",
    "{a}[:, 4] = {same}[7] * {same}[:, 5]",
    "{a}[2:9, 3:] *= 2",
    "{a}.fill(3)",
    "{a}[{b} > {c}] = 1",
    "{a}[0, 0] = {same}[1, 1]",
    "{a}.reshape(-1)[5::9] = 2",
    "xp.add({same}, 1, out={a}, where={b} > 0)",
    "{a}[5] = np.arange(n)",
    "{b}, {c} = divmod({a} - {same}, 7)",
    "{b}, {c} = np.frexp({a})",
]
# These are compared between deferred and eager runs, but are only near NumPy's.
PROBES = [
    "({a} * {b}).sum()",
    "xp.sin({a} + {b})",
    "({a} - {b}[0]).mean(0)",
    "({a} + {b}).var(1)",
    "({a} * 2) @ {b}",
]


def run_program(seed, steps=30):
    """Checks one program against NumPy, and returns a digest of every bit that it produced."""
    random, digest = np.random.default_rng(seed), hashlib.sha256()
    theirs, ours = {"xp": np}, {"xp": gm}
    for namespace in (theirs, ours):
        namespace.update(np=np, n=ORDER)
    names = list("pqrstu")

    def renew(name):
        theirs[name] = (random.normal(size=(ORDER, ORDER)) * 3).astype(
            random.choice(["float32", "float32", "int32"])
        )
        ours[name] = gm.DeviceMatrix(theirs[name])

    def check(name):
        np.testing.assert_array_equal(
            ours[name].to_numpy(), theirs[name], f"program {seed}", strict=True
        )

    for name in names:
        renew(name)
    for _ in range(steps):
        a, b, c, target = random.choice(names, 4)
        same = random.choice([name for name in names if theirs[name].dtype == theirs[a].dtype])
        fields = {"a": a, "b": b, "c": c, "same": same}
        kind = random.choice(
            ["view", "expression", "write", "free", "check", "probe"],
            p=[0.15, 0.45, 0.25, 0.04, 0.06, 0.05],
        )
        if kind == "free":
            sharers = [name for name in names if np.shares_memory(theirs[name], theirs[a])]
            ours[a].free()
            assert sharers == [name for name in names if ours[name].is_freed], f"program {seed}"
            for name in sharers:
                renew(name)
        elif kind == "check":
            check(a)
        elif kind == "probe":
            result = eval(random.choice(PROBES).format(**fields), ours).to_numpy()
            digest.update(np.where(result == result, result, 0).tobytes())
        else:
            choices = {"view": VIEWS, "expression": EXPRESSIONS, "write": WRITES}[kind]
            statement = ("" if kind == "write" else f"{target} = ") + random.choice(choices).format(
                **fields
            )
            with np.errstate(all="ignore"):
                exec(statement, theirs)
            exec(statement, ours)
    for name in random.permutation(names):
        check(name)
    return digest.hexdigest()[:16]
