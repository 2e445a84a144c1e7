"""A matrix as a notebook shows it.

Styles are inline, since notebooks drop style sheets from output that they do not trust. Text takes
the page's colour and the greys are translucent, so one view suits light and dark themes.
"""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from gpumat._core import DeviceMatrix
from gpumat._display import edges
from gpumat._heat_map import INFINITE_COLOR, NAN_COLOR, RAMP, HeatMap, heat_map

_PICTURE_PIXELS, _ITEM_PIXELS = 192, 24  # the longest side; the shortest, and the most for an item
_MOST_DIGITS = 5
_MOST_EDGE_ITEMS = 32  # whatever the print options ask, the view stays small
_GAPS = {(True, False): "⋮", (False, True): "⋯", (True, True): "⋱"}  # for rows, columns and both

_CARD = (
    "display:inline-block;box-sizing:border-box;max-width:100%;padding:8px 12px;"
    "border:1px solid #8886;border-radius:6px;font:13px/1.5 monospace"
)
_ROW = "display:flex;flex-wrap:wrap;align-items:flex-start"
_FAINT = "opacity:.7"
_CELL = "padding:1px 7px;border:0;text-align:right;white-space:nowrap;font-weight:normal"


def _tag(name: str, style: str, *children: str) -> str:
    return f'<{name} style="{style}">{"".join(children)}</{name}>'


def _faint(text: str) -> str:
    return _tag("span", _FAINT, escape(text))


def _format_bytes(nbytes: int) -> str:
    for unit, size in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if nbytes >= size:
            return f"{nbytes / size:.4g} {unit}"
    return f"{nbytes} B"


def _heading(a: DeviceMatrix) -> str:
    facts = {"shape": a.shape, "dtype": a.dtype, "device": a.device}
    extent = {} if a.is_freed else {"size": _format_bytes(a.nbytes), "pitch": f"{a.pitch} B"}
    return _tag(
        "div",
        f"{_ROW};column-gap:14px",
        "<b>DeviceMatrix</b> ",
        *(
            f"<span>{_faint(name)} {escape(str(value))}</span> "
            for name, value in (facts | extent if a.ndim else facts).items()
        ),
    )


def _format_item(item: Any) -> str:
    if item.dtype.kind not in "fc":
        return str(item)
    digits = min(
        np.get_printoptions()["precision"], _MOST_DIGITS, np.finfo(item.dtype).precision + 1
    )
    return f"{item.item():.{digits}g}"


def _places(length: int, count: int) -> list[int | None]:
    """The index of each item that `edges` gives along an axis, and None for its filler."""
    if length <= 2 * count:
        return list(range(length))
    return [*range(count), None, *range(length - count, length)]


def _table_row(cells: Iterable[str]) -> str:
    return _tag("tr", "background:none", *cells)


def _label(place: int | None, gap: str) -> str:
    return _tag("th", f"{_CELL};{_FAINT}", gap if place is None else str(place))


def _table(a: DeviceMatrix) -> str:
    """The edges of a vector or matrix, or of the first matrix in a stack."""
    leading = (0,) * (a.ndim - 2)
    matrix = a[leading] if a.ndim > 1 else a[None]
    count = min(max(np.get_printoptions()["edgeitems"], 1), _MOST_EDGE_ITEMS)
    if max(matrix.shape) <= 2 * count + 2:  # a gap would save next to nothing
        count += 1
    rows, columns = (_places(length, count) for length in matrix.shape)
    corner = f"[{'0, ' * len(leading)}:, :]" if leading else ""
    lines = [[_tag("th", f"{_CELL};{_FAINT}", corner), *(_label(j, "⋯") for j in columns)]]
    for i, items in zip(rows, edges(matrix, count), strict=True):
        texts = (
            _GAPS.get((i is None, j is None)) or _format_item(item)
            for j, item in zip(columns, items, strict=True)
        )
        lines.append([_label(i, "⋮"), *(_tag("td", _CELL, text) for text in texts)])
    return _tag(
        "table",
        "margin:0;border:0;border-collapse:collapse;table-layout:auto;font:inherit;color:inherit",
        *(_table_row(line[a.ndim == 1 :]) for line in lines),
    )


def _swatch(background: str, width: int) -> str:
    return _tag("span", f"display:inline-block;width:{width}px;height:9px;background:{background}")


def _legend(picture: HeatMap) -> str:
    keys = []
    if limits := picture.limits:
        low, high = (f"{limit:.4g}" for limit in limits)
        ramp = _swatch(f"linear-gradient(to right,{','.join(RAMP)})", 56)
        is_flat = limits[0] == limits[1]
        keys.append(
            f"{_swatch(RAMP[len(RAMP) // 2], 9)} {low}" if is_flat else f"{low} {ramp} {high}"
        )
    for name, color, finds in (("nan", NAN_COLOR, np.isnan), ("inf", INFINITE_COLOR, np.isinf)):
        if finds(picture.means).any():
            keys.append(f"{_swatch(color, 9)} {name}")
    return _tag("div", f"{_ROW};column-gap:10px", *(f"<span>{key}</span> " for key in keys))


def _figure(a: DeviceMatrix) -> str:
    picture = heat_map(a)
    lengths = (1, *(a.shape[axis] for axis in picture.axes))[-2:]
    scale = min(_PICTURE_PIXELS / max(lengths), _ITEM_PIXELS)
    height, width = (max(round(scale * length), _ITEM_PIXELS) for length in lengths)
    notes = []
    if picture.means.size < a.size:
        notes.append("mean magnitudes" if a.dtype.kind == "c" else "means of blocks")
    elif a.dtype.kind == "c":
        notes.append("magnitudes")
    if a.ndim > len(picture.axes):
        arrows = "↓→"[-len(picture.axes) :]
        notes += [f"axis {axis} {arrow}" for axis, arrow in zip(picture.axes, arrows, strict=True)]
    # The size is given twice: a notebook's own rule for images overrides the attributes.
    image = (
        f'<img alt="heat map" width="{width}" height="{height}" style="display:block;'
        f'width:{width}px;height:{height}px;margin:4px 0;image-rendering:pixelated" '
        f'src="data:image/png;base64,{base64.b64encode(picture.to_png()).decode()}">'
    )
    return _tag("div", "font-size:11px", image, _legend(picture), _faint(", ".join(notes)))


def _contents(a: DeviceMatrix) -> str:
    if a.is_freed or a.size == 0:
        return _faint("freed" if a.is_freed else "empty")
    if a.ndim == 0:
        return escape(str(a))
    # The edges go first: an idle device sends them without a kernel.
    table = _tag("div", "max-width:100%;overflow-x:auto", _table(a))
    return table + (_figure(a) if a.size > 1 else "")


def render(a: DeviceMatrix) -> str:
    """Shape, type, device and pitch, the items at the edges, and a heat map."""
    contents = _tag("div", f"{_ROW};gap:4px 16px;margin-top:4px", _contents(a))
    return _tag("div", _CARD, _heading(a), contents)
