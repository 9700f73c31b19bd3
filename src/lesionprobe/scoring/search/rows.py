"""Reading rows from numpy and zarr arrays, a bounded number at a time."""

from typing import Any, Protocol

import numpy as np
import torch

from lesionprobe.errors import InputError

READ_ROWS = 16384


class Rows(Protocol):
    """A 2-D array that can be sliced by row, such as a numpy or zarr array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


def spans(total: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `range(total)`."""
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def read_rows(source: Rows, span: slice, name: str) -> torch.Tensor:
    """A finite, contiguous copy of `source[span]`, (rows, width), in the source's precision."""
    rows = torch.from_numpy(np.array(source[span], dtype=_native(source), order="C"))
    # The extremes carry any NaN or infinity, and cost far less than a mask.
    if not torch.stack(rows.aminmax()).isfinite().all():
        first = span.start + int(rows.isfinite().all(1).logical_not().nonzero()[0])
        raise InputError(f"Row {first} of {name} holds NaN or infinity. All values must be finite.")
    return rows


def read_all(source: Rows, name: str) -> torch.Tensor:
    """A finite copy of the whole of `source`, (rows, width), in the source's precision."""
    rows = torch.from_numpy(np.empty(source.shape, _native(source)))
    for span in spans(len(rows), READ_ROWS):
        rows[span] = read_rows(source, span, name)
    return rows


def _native(source: Rows) -> np.dtype:
    return np.dtype(source.dtype).newbyteorder("=")
