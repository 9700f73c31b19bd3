"""What `lesionprobe run` ends with: what its targets found, what was left out, and where to look."""

import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path

from lesionprobe.base.cohort_label import SEMI_SYNTHETIC, SYNTHETIC
from lesionprobe.files.tables import read_table
from lesionprobe.report.answers import answers
from lesionprobe.report.left_out import left_out

_DEPTH = ("series", "curves", "selectors", "backbones")
_OUTLINE = ("series", "candidate_series", "measurements", "taught")
_DETECT = (*_OUTLINE, "detection", "label_curve", "nodules")
_FORECAST = ("contrasts", "contrasts_test", "forecast_patients")
_ALL = (*_DEPTH, *_DETECT, *_FORECAST)
# For each target, the tables that tell of it, and what to open under results/.
_TARGETS = {
    "all": (_ALL, ["report.html"]),
    "report": (_ALL, ["report.html"]),
    "claims": ((), ["reports/claims.md"]),
    "figures": ((), ["figures"]),
    "fetch": ((), ["weights", "downloads"]),
    "ingest": (["series"], ["overlays/index.html", "tables/series.tsv"]),
    "localize": (_DEPTH, ["tables/depth.tsv"]),
    "mechanism": ((), ["tables/mechanism.tsv", "tables/cross_objective.tsv", "tables/cause.tsv"]),
    "outline": (_OUTLINE, ["outlines", "examples", "tables/measurements.tsv"]),
    "detect": (_DETECT, ["outlines", "examples", "tables/measurements.tsv", "tables/detection.tsv"]),
    "forecast": (("contrasts", "forecast_patients"), ["reports/forecast.md"]),
    "forecast_test": (["contrasts_test"], ["reports/forecast_test.md"]),
    "explorer": ((), ["explorer/index.html"]),
    "heat_maps": ((), ["heat_maps"]),
    **{name: ((), [f"figures/{name}.png"]) for name in ("paper_figure_1", "paper_figure_6")},
}
_MOST_REASONS, _WIDTH = 3, 100


def run_summary(folder: Path, targets: Collection[str]) -> str:
    """After a run of the `targets` in that working `folder` has ended well. A target may be a file."""
    return "\n".join(
        textwrap.fill(
            line,
            _WIDTH,
            subsequent_indent=" " * (len(line) - len(line.lstrip())),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for line in _lines(folder, targets or ["all"])
    )


def _lines(folder: Path, targets: Collection[str]) -> Iterator[str]:
    named = [_TARGETS[target] for target in targets if target in _TARGETS]
    paths = {name: folder / f"results/tables/{name}.tsv" for names, _ in named for name in names}
    tables = {name: read_table(path) for name, path in paths.items() if path.exists()}
    cohorts = " ".join(table.cohort.iloc[0] for table in tables.values() if "cohort" in table and len(table))
    if SYNTHETIC in cohorts or SEMI_SYNTHETIC in cohorts:
        yield "These results are from synthetic lesions or changes, and say nothing about real ones."
    for question, text in answers(tables):
        yield from (question, f"  {text}")
    for listing in (listings := left_out(tables)):
        yield f"{listing.title}: {listing.total}"
        yield from (f"  {len(names)}: {reason}" for reason, names in listing.groups[:_MOST_REASONS])
    if not listings and tables.keys() & {"series", "forecast_patients"}:
        yield "Nothing was left out."
    places = [folder / "results" / name for _, names in named for name in names]
    places += [folder / target for target in targets if target not in _TARGETS]
    if found := [str(place) for place in dict.fromkeys(places) if place.exists()]:
        yield f"Look in: {', '.join(found)}"
    if answers(tables) and not {"all", "report"} & set(targets):
        yield "For one page with all of it, run: lesionprobe run report"
