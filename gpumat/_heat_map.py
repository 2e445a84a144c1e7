"""A small picture of a matrix of any size, from one pass over it on its device."""

import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpumat._core import DeviceMatrix
from gpumat._joining import array_split, concatenate
from gpumat._views import moveaxis, sliding_window_view

# At most this many cells a side. Even half as many give a GPU enough results for a single launch.
_SIDE = 96
_HOST_BYTES = 256 * 1024  # quicker to download than to compile a kernel for
_BAND_BYTES = 2**24  # cpu fuses nothing, so it takes magnitudes of this much at a time
_MAX_DIMS = 16

# The ramp grows lighter throughout, and neither of its ends is the colour of a page.
RAMP = ("#443a8c", "#2f74a3", "#22a394", "#84cf5a", "#f7dc3b")
NAN_COLOR, INFINITE_COLOR = "#e8384f", "#ff9ee5"
_SHADES = 254  # with those two colours, a PNG's whole palette


class HeatMap(NamedTuple):
    """`axes` are those of the matrix that run down and across. A vector has only the second."""

    means: NDArray[Any]
    axes: tuple[int, ...]

    @property
    def limits(self) -> tuple[float, float] | None:
        """The values at the ends of the ramp, if any cell is finite."""
        finite = self.means[np.isfinite(self.means)]
        return (float(finite.min()), float(finite.max())) if finite.size else None

    def to_png(self) -> bytes:
        """The picture, with a pixel for each cell."""
        low, high = self.limits or (0.0, 0.0)
        with np.errstate(all="ignore"):  # halves, because the span itself may overflow
            fractions = (self.means.astype(float) / 2 - low / 2) / (high / 2 - low / 2)
        shades = np.nan_to_num(fractions, nan=0.5).clip(0, 1) * (_SHADES - 1)
        pixels = np.select(
            [np.isnan(self.means), np.isinf(self.means)], [_SHADES, _SHADES + 1], shades.round()
        )
        height, width = pixels.shape
        scanlines = np.pad(pixels.astype(np.uint8), ((0, 0), (1, 0)))  # each led by filter type 0
        chunks = (
            b"IHDR" + struct.pack(">2I5B", width, height, 8, 3, 0, 0, 0),  # a byte into the palette
            b"PLTE" + _palette(),
            b"IDAT" + zlib.compress(scanlines.tobytes()),
            b"IEND",
        )
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
            for chunk in chunks
        )


def _palette() -> bytes:
    stops = np.array([list(bytes.fromhex(color[1:])) for color in RAMP])
    places = np.linspace(0, len(RAMP) - 1, _SHADES)
    ramp = np.stack([np.interp(places, range(len(RAMP)), channel) for channel in stops.T], 1)
    return ramp.round().astype(np.uint8).tobytes() + bytes.fromhex(
        NAN_COLOR[1:] + INFINITE_COLOR[1:]
    )


def _cut(a: DeviceMatrix, axis: int, most: int) -> DeviceMatrix:
    """A view in which the axis counts cells, and a new last axis runs through each.

    Cells of one size that cover every item need only one reduction. To that end they overlap, by
    the remainder of the length, so the count is the one that leaves the least.
    """
    length = a.shape[axis]
    if length <= most:
        return a
    counts = np.arange(most, most // 2 - 1, -1)
    step, overlap = divmod(length, int(counts[np.argmin(length % counts)]))
    windows = sliding_window_view(a, step + overlap, axis)
    return windows[(*[slice(None)] * axis, slice(None, None, step))]


def _mean_of_cells(a: DeviceMatrix) -> DeviceMatrix:
    """The mean over all axes but two, of magnitudes if the items are complex."""
    if a.dtype.kind == "c":
        if a.device.kind == "cpu" and a.nbytes > _BAND_BYTES and max(a.shape[:2]) > 1:
            axis = int(a.shape[1] > a.shape[0])
            return concatenate([_mean_of_cells(half) for half in array_split(a, 2, axis)], axis)
        a = abs(a)
    # A sum of large float32 values would overflow, and show as infinite.
    return a.mean(tuple(range(2, a.ndim)), "float64" if a.device.has_float64 else "float32")


def _shrink(a: DeviceMatrix, most_rows: int, most_columns: int) -> DeviceMatrix:
    if a.ndim > _MAX_DIMS - 2:  # no room for the cells' own axes, but so many make this small
        a = _mean_of_cells(a)
    return _mean_of_cells(_cut(_cut(a, 0, most_rows), 1, most_columns))


def heat_map(a: DeviceMatrix) -> HeatMap:
    """The means of cells that tile the two longest axes of a matrix of two or more items."""
    by_length = sorted(range(a.ndim), key=a.shape.__getitem__)
    axes = tuple(sorted(by_length[-2:]))
    # One item stands for all of a broadcast axis, which may be longer than any memory.
    a = a[tuple(slice(None if stride else 1) for stride in a.strides)]
    a = moveaxis(a, axes, range(len(axes)))
    a = a.squeeze(tuple(axis for axis in range(len(axes), a.ndim) if a.shape[axis] == 1))
    if len(axes) == 1:
        a = a[None]
    if a.nbytes > _HOST_BYTES:
        # A thin matrix gets more cells at first: they fill the device, and keep the sliding view's
        # size from overflowing.
        rows, columns = (min(length, _SIDE) for length in a.shape[:2])
        a = _shrink(a, _SIDE**2 // columns, _SIDE**2 // rows)
    return HeatMap(_shrink(a.to_device("cpu"), _SIDE, _SIDE).to_numpy(), axes)
