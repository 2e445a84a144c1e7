"""Where the time of a block of code goes."""

import time
from typing import NamedTuple, Self

from gpumat import _core
from gpumat._devices import devices_in_use, synchronize
from gpumat._timing import format_seconds

__all__ = ["profile"]

_HEADINGS = ("Kind", "Name", "Device", "Calls", "Time", "Each", "Rate")
_TEXT_COLUMNS = 3


class Row(NamedTuple):
    """The total of one kind of work: "launch", "upload", "download", "wait" or "compile"."""

    kind: str
    name: str
    device: str
    calls: int
    seconds: float
    nbytes: int

    def cells(self) -> tuple[str, ...]:
        rate = f"{self.nbytes / self.seconds / 1e9:.3g} GB/s" if self.nbytes * self.seconds else ""
        times = format_seconds(self.seconds), format_seconds(self.seconds / self.calls)
        return self.kind, self.name, self.device, f"{self.calls:,}", *times, rate


def _all_rows() -> list[Row]:
    return [
        Row(kind, name, str(device), calls, seconds, nbytes)
        for device in devices_in_use()
        for kind, name, calls, seconds, nbytes in device._read_profile()
    ]


def _difference(after: list[Row], before: list[Row]) -> list[Row]:
    totals: dict[tuple[str, str, str], tuple[int, float, int]] = {}
    for sign, rows in ((1, after), (-1, before)):
        for row in rows:
            calls, seconds, nbytes = totals.get(row[:3], (0, 0, 0))
            totals[row[:3]] = (
                calls + sign * row.calls,
                seconds + sign * row.seconds,
                nbytes + sign * row.nbytes,
            )
    return [Row(*key, *amounts) for key, amounts in totals.items() if amounts[0]]


class profile:
    """Times the launches, transfers, waits and compiles of a `with` block, on every thread.

    Afterwards `rows` has the totals, longest first, and `seconds` the time of the whole block.
    Work that was pending before the block is left out, and work still pending at its end counts.
    """

    rows: tuple[Row, ...] = ()
    seconds = 0.0

    def __enter__(self) -> Self:
        synchronize()
        self._before, self._began = _all_rows(), time.perf_counter()
        _core._set_profiling(True)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                synchronize()
        finally:
            _core._set_profiling(False)
        self.seconds = time.perf_counter() - self._began
        if kind is not KeyboardInterrupt:  # reading would wait for the work that was given up on
            rows = _difference(_all_rows(), self._before)
            at_work = {row.device for row in rows if row.kind != "wait"}
            rows = [row for row in rows if row.device in at_work]
            self.rows = tuple(sorted(rows, key=lambda row: -row.seconds))

    def _table(self) -> list[tuple[str, ...]]:
        return [_HEADINGS, *(row.cells() for row in self.rows)]

    def _caption(self) -> str:
        return f"The block took {format_seconds(self.seconds)}."

    def __repr__(self) -> str:
        table = self._table()
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = (
            "  ".join(
                cell.ljust(width) if i < _TEXT_COLUMNS else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(cells, widths, strict=True))
            ).rstrip()
            for cells in table
        )
        return "\n".join([*lines, self._caption()])

    def _repr_html_(self) -> str:
        from html import escape

        def line(cells: tuple[str, ...], tag: str) -> str:
            sides = ["left"] * _TEXT_COLUMNS + ["right"] * (len(cells) - _TEXT_COLUMNS)
            parts = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        head, *body = self._table()
        return (
            f'<table><caption style="caption-side:bottom">{self._caption()}</caption>'
            f"<thead>{line(head, 'th')}</thead>"
            f"<tbody>{''.join(line(cells, 'td') for cells in body)}</tbody></table>"
        )
