"""Time gpumat beside each installed peer, check the results, and write a table, JSON and chart."""

import argparse
from pathlib import Path

import gpumat as gm
from benchmarks import cases, dask_arrays, ecosystem, first_run, numpy_code, pairs, report
from benchmarks.libraries import PEERS, gpumat_on, peers_of
from benchmarks.measure import (
    measure,
    measure_bookkeeping,
    measure_import,
    measure_start,
    run_cold,
)
from benchmarks.report import Row

GROUPS = {**cases.GROUPS, **numpy_code.GROUPS, **ecosystem.GROUPS, **dask_arrays.GROUPS}
ALL_GROUPS = ["start", "first_run", *GROUPS, *pairs.GROUPS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(ALL_GROUPS)}")
    parser.add_argument(
        "--device", help="cuda is timed beside the peers, opencl beside cuda, cpu beside NumPy"
    )
    parser.add_argument("--peers", default=",".join(PEERS))
    parser.add_argument("--only", default="", help="run only the cases whose name holds this text")
    parser.add_argument("--seconds", type=float, default=0.02, help="the length of one round")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks"))
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(ALL_GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    return arguments


def memory_bandwidth() -> float:
    """The bytes per second of a large saxpy."""
    x, y = gm.linspace(0, 1, 2**27, dtype="float32"), gm.ones(2**27, "float32")
    return 3 * x.nbytes / gm.timeit(lambda: gm.saxpy(0.5, x, y))


def main() -> None:
    arguments = parse_arguments()
    device = gm.device(arguments.device)
    libraries = [gpumat_on(device), *peers_of(device, arguments.peers.split(","))]
    names = [library.name for library in libraries]
    everything = [name for name in ALL_GROUPS if name != "portable"]
    lines: list[str] = []
    rows: list[Row] = []
    failures: list[str] = []

    def say(text: str) -> None:
        lines.append(text)
        print(text, flush=True)

    with device:
        bandwidth = memory_bandwidth()
    versions = {library.name: library.version for library in libraries}
    say(
        f"{device.model} ({device}, {device.driver}). "
        f"Memory bandwidth: {bandwidth / 1e9:,.0f} GB/s."
    )
    say(", ".join(f"{name} {version}" for name, version in versions.items()) + ".")
    for group in arguments.groups or (everything if device.kind == "cuda" else ["portable"]):
        columns = pairs.NAMES if group in pairs.GROUPS else names
        say(f"\n## {group.replace('_', ' ').capitalize()}\n\n{report.header(columns)}")
        if group in pairs.GROUPS:
            with device:
                for row in pairs.GROUPS[group](dict(zip(names, libraries, strict=True))):
                    rows.append(row)
                    say(report.line(row, columns, bandwidth))
            continue
        if group == "start":
            rows.append(Row(group, "process start to first result", measure_start(libraries), 1.7))
            say(report.line(rows[-1], names, bandwidth))
            say(f"\n`import gpumat` takes {measure_import() * 1e3:.1f} ms on top of NumPy.")
            recording, viewing = measure_bookkeeping()
            say(
                f"Recording `x + x` takes {recording * 1e9:.0f} ns, `x[1:]` {viewing * 1e9:.0f} ns."
            )
            continue
        # Only CuPy runs code that was written for NumPy. scikit-learn takes PyTorch too.
        unable = ("JAX",) if group in ecosystem.GROUPS else ("PyTorch", "JAX")
        runners = [
            library for library in libraries if group in cases.GROUPS or library.name not in unable
        ]
        if group == "first_run":
            for name, (script, target) in first_run.SCRIPTS.items():
                seconds = {each.name: run_cold(script(each.xp.__name__)) for each in runners}
                rows.append(Row(group, name, seconds, target))
                say(report.line(rows[-1], names, bandwidth))
            continue
        first = len(rows)
        for case in GROUPS[group]():
            if arguments.only in case.name:
                try:
                    seconds = measure(case, runners, arguments.seconds)
                except Exception as error:
                    failures.append(f"{case.name}: {error!r}")
                    print(failures[-1], flush=True)
                    continue
                rows.append(Row(group, case.name, seconds, case.target, case.flops, case.nbytes))
                say(report.line(rows[-1], names, bandwidth))
        if len(rows) > first and len(runners) > 1:
            say(f"\n{report.summary(rows[first:])}")
        if group in ecosystem.GROUPS and device.is_gpu:
            say(f"\n{ecosystem.describe_display(device)}")
        for library in libraries:
            library.release()
    facts = {"device": device.model, "bandwidth": bandwidth, "versions": versions}
    report.write(arguments.out, "\n".join(lines) + "\n", rows, facts)
    if failures:
        raise SystemExit("\n".join(["These cases failed:", *failures]))


if __name__ == "__main__":
    main()
