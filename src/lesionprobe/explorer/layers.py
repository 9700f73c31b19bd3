"""The depth study's scores as the explorer's page reads them."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.scoring.scores import Scores

LEVELS = 65535  # A score is stored as a level from 1 to this. 0 is no score.
_COLOUR_RANGE = (0.01, 0.999)  # Quantiles of the cohort's scores.


def to_levels(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """uint16, from 1 at `low` to `LEVELS` at `high`. What is not finite becomes 0.

    Example:
        >>> to_levels(np.array([2, 3, np.nan, 4]), 2, 4).tolist()
        [1, 32768, 0, 65535]
    """
    levels = 1 + np.rint((values.astype(np.float64) - low) / (high - low or 1) * (LEVELS - 1))
    return np.where(np.isfinite(values), levels, 0).astype("<u2")


def finite_range(values: np.ndarray, quantiles: tuple[float, float] = (0, 1)) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, quantiles).tolist() if len(finite) else (0, 1)
    return low, high


@dataclass(frozen=True)
class Layers:
    """All maps of one backbone, or of the controls.

    Attributes:
        about: for each map, its scorer and block, the scores of the lowest and highest level, and the range
            that the cohort's colour scale spans.
        levels: uint16 (slices, maps, patches).
        rows: by series, the row of `levels` for each slice index.
    """

    about: list[dict[str, Any]]
    levels: np.ndarray
    rows: dict[str, dict[int, int]]

    @classmethod
    def of(cls, scores: Scores) -> "Layers":
        about, levels = [], []
        for (scorer, block), values in scores.maps.items():
            span, colours = finite_range(values), finite_range(values, _COLOUR_RANGE)
            about.append({"scorer": scorer, "block": block, "span": span, "colours": colours})
            levels.append(to_levels(values, *span))
        rows: dict[str, dict[int, int]] = {}
        for row, (series, index) in enumerate(
            zip(scores.slices.series, scores.slices.slice_index, strict=True)
        ):
            rows.setdefault(series, {})[int(index)] = row
        return cls(about, np.stack(levels, axis=1), rows)

    @property
    def grid(self) -> int:
        return isqrt(self.levels.shape[2])

    def packed(self, series: str, index: int, unpadded: np.ndarray) -> str | None:
        """A slice's levels (maps, patches) in base 64, with 0 where bool `unpadded` (grid, grid) is not."""
        row = self.rows.get(series, {}).get(index)
        if row is None:
            return None
        return base64.b64encode((self.levels[row] * unpadded.ravel()).astype("<u2").tobytes()).decode()


def describe_backbones(
    layers: Mapping[str, Layers], tables: Mapping[str, pd.DataFrame], patients: list[str]
) -> Iterator[dict[str, Any]]:
    """Each backbone's maps with their AUROCs, from the first split of `depth`, `curves` and `patients`.

    A map's `patients` are the AUROCs by region, in the order of `patients`.
    """
    split = tables["depth"].split.iloc[0]
    depth, curves, each = (
        tables[name][tables[name].split == split] for name in ("depth", "curves", "patients")
    )
    key = ["backbone", "scorer", "block"]
    pooled = dict(list(depth.groupby(key, sort=False)))
    own = dict(list(each.groupby(key, sort=False)))
    for backbone, one in layers.items():
        maps = []
        for about in one.about:
            name = backbone, about["scorer"], about["block"]
            rows = pooled.get(name, depth[:0])
            aurocs = {
                region: _rounded(part.set_index("patient").auroc.reindex(patients))
                for region, part in own.get(name, each[:0]).groupby("region")
            }
            by_region = {
                row.region: _rounded([row.auroc, row.ci_low, row.ci_high]) for row in rows.itertuples()
            }
            maps.append({**about, "auroc": by_region, "patients": aurocs})
        summaries = curves[curves.backbone == backbone].dropna(subset="peak")
        best = [
            {
                "scorer": row.scorer,
                "region": row.region,
                "block": int(row.peak_block),
                "control": str(row.control),
            }
            | {"control_auroc": _rounded([row.control_auroc])[0]}
            for row in summaries.itertuples()
        ]
        yield {"name": backbone, "grid": one.grid, "maps": maps, "best": best}


def _rounded(values: Any) -> list[float | None]:
    return [round(float(value), 3) if np.isfinite(value) else None for value in values]
