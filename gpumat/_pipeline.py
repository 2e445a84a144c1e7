"""Moving tiles of NumPy arrays through a device, while it computes on others."""

import sys
import time
from typing import Any, Self

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix

_QUIET_SECONDS = 1.0  # a shorter run shows no bar
MIB = 2**20
_SHARE_OF_ROOM = 0.55  # the rest is for padding, conversions and each product's own workspace


def budget(device: Device) -> int:
    return int(_SHARE_OF_ROOM * _core._room(device))


def spans(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def is_same_view(x: Any, y: Any) -> bool:
    on_host = type(x) is not DeviceMatrix and type(y) is not DeviceMatrix
    return on_host and x.__array_interface__ == y.__array_interface__


class Progress:
    """A bar on a terminal or in a notebook, if tqdm is installed and the work takes a while."""

    def __init__(self, label: str, total: float) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._began = time.monotonic()
        self._bar: Any = None
        stream = sys.stderr
        self._is_wanted = bool(stream) and (
            stream.isatty() or "ipykernel" in type(stream).__module__
        )

    def advance(self, amount: float) -> None:
        self._done += amount
        if self._is_wanted and time.monotonic() - self._began > _QUIET_SECONDS:
            self._is_wanted = False
            try:
                from tqdm import tqdm
            except ImportError:
                return
            look = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
            self._bar = tqdm(None, self._label, 1, initial=self._share(), bar_format=look)
        elif self._bar is not None:
            self._bar.update(self._share() - self._bar.n)

    def _share(self) -> float:
        return min(self._done / self._total, 1)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Berth:
    """Room on the device for one tile at a time."""

    def __init__(self, matrix: DeviceMatrix) -> None:
        self.matrix = matrix
        self.mark = _core._mark(matrix.device)  # earlier work may have had this memory

    def fit(self, tile: Any, row: int = 0) -> DeviceMatrix:
        """The part for a tile that is no larger than the first, and may start further down."""
        rows, *others = tile.shape
        return self.matrix[(slice(row, row + rows), *map(slice, others))]

    def load(self, tile: Any, row: int = 0) -> DeviceMatrix:
        part = self.fit(tile, row)
        _core._transfer(part, tile, True, self.mark)
        return part

    def leave(self) -> None:
        """Call this once all the work on its tile is launched."""
        self.mark = _core._mark(self.matrix.device)


class _Resident:
    """Stands for a berth where the operand is on the device already."""

    def fit(self, tile: Any, row: int = 0) -> DeviceMatrix:
        return tile

    load = fit

    def leave(self) -> None:
        pass


class Dock:
    """Two berths, used in turn, for the tiles of one operand. `largest` is such a tile."""

    def __init__(self, pipeline: "Pipeline", largest: Any) -> None:
        self._pipeline, self._largest, self._berths = pipeline, largest, list[Berth]()

    def next(self) -> Berth | _Resident:
        if type(self._largest) is DeviceMatrix:
            return _Resident()
        if len(self._berths) < 2:
            native = self._largest.dtype.newbyteorder("=")
            self._berths.append(Berth(self._pipeline.allocate(self._largest, native)))
        else:
            self._berths.reverse()
        return self._berths[-1]


class Pipeline:
    """One streamed call. A result's download is put off until the next tile's work has started."""

    def __init__(self, device: Device, label: str, total: float) -> None:
        self.device, self.progress, self._label = device, Progress(label, total), label
        self._owned: list[DeviceMatrix] = []
        self._waiting: tuple[DeviceMatrix, np.ndarray[Any, Any], int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if error:
                raise error
            self.flush()
        except BaseException as failure:
            message = f"{self._label} was stopped, and its destination is partly written"
            if isinstance(failure, KeyboardInterrupt) and not failure.args:
                failure.args = (message,)
            else:
                failure.add_note(message)
            raise
        finally:
            self.progress.close()
            self.release()  # a notebook keeps the traceback, and with it every local variable

    def allocate(self, like: Any, dtype: Any) -> DeviceMatrix:
        self._owned.append(_core._empty_like(like, dtype, "K", self.device))
        return self._owned[-1]

    def release(self) -> None:
        while self._owned:
            self._owned.pop().free()

    def send(self, result: DeviceMatrix, destination: Any) -> None:
        """Queue the download of a tile whose work is launched, and carry out the one before."""
        mark = _core._mark(self.device)
        self.flush()
        if type(destination) is not DeviceMatrix:
            self._waiting = result, destination, mark

    def flush(self) -> None:
        if self._waiting:
            (result, destination, mark), self._waiting = self._waiting, None
            _core._transfer(result, destination, False, mark)
