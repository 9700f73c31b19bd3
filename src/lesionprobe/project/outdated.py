"""After a run, set aside the results that were made from something that the run has replaced.

Snakemake brings only the run's targets up to date. Whatever else depends on a replaced file would lie beside
them and look current. Nothing here decides what a run makes.
"""

import json
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lesionprobe.files import paths
from lesionprobe.files.batches import by_series
from lesionprobe.files.listing import write_whole
from lesionprobe.files.written import record_of, recorded
from lesionprobe.project.kept_edits import keep_edits, listed

OUTDATED = "outdated"
_SEEN = "manifests/seen.json"
_KEY = re.compile("[0-9a-f]{16}")
_FOR_PEOPLE = re.compile(
    r"(tables|figures|reports|patches|explorer|heat_maps)/.*|provenance/[^/]*|report(\.html|_key\.tsv|_files)"
    r"|outlines|candidates|examples|overlays|forecast/pictures(_test)?"
)
# A fitted detector is a model in its own right, and holds no patient's pixels or id.
_LEFT_ALONE = ("detector", "downloads", "logs", OUTDATED, "review", "weights")
_STEPS = (paths.IMAGES, paths.MASKS, paths.FEATURES, paths.PREDICTIONS, paths.EXPORTS, paths.EVALUATIONS)


@dataclass(frozen=True)
class Run:
    """Paths are as Snakemake spells them.

    Attributes:
        made: the outputs of the jobs that ran.
        current: those, and the outputs that the targets need and that were up to date.
        inputs_of: what a path was made from. That is nothing if no rule makes it, and None if it is unknown.
    """

    made: Collection[str]
    current: Collection[str]
    inputs_of: Callable[[str], list[str] | None]


def note_cohorts(results: Path) -> None:
    """Before a run: remember who is in the study, until a run has ended well without them."""
    seen = json.loads((results / _SEEN).read_bytes()) if (results / _SEEN).exists() else {}
    stored = {
        paths.PLAN: [path.name for path in (results / "stores").glob("*")],
        paths.VISITS_PLAN: [path.stem for path in (results / "forecast/visits").glob("*")],
    }
    for plan, names in stored.items():
        seen[plan] = sorted({*seen.get(plan, []), *filter(_KEY.fullmatch, names), *_members(results, plan)})
    _write_seen(results, seen)


def set_aside(results: Path, run: Run, succeeded: bool) -> Iterator[str]:
    """Move outdated results to `outdated/`, and say so. What may hold a removed patient is deleted."""
    if not results.is_dir():
        return
    keep_edits(results)
    if succeeded:
        yield from _forget_removed(results, run)
        _remove_unplanned(results, run)
    # A checkpoint's `done` only makes a job wait.
    stale = _made_from(results, run, {path for path in run.made if Path(path).name != paths.DONE})
    names = [name for name in stale if _FOR_PEOPLE.fullmatch(name)]
    remade = [_name(results, path) for path in run.made if Path(path).is_relative_to(results)]
    _move(results, names, [name for name in [*names, *remade] if (results / OUTDATED / name).exists()])
    if names:
        yield (
            f"These no longer match the other results, and are now in {results / OUTDATED}: {listed(names)}. "
            "Run their targets to make them again."
        )


def _move(results: Path, names: list[str], superseded: list[str]) -> None:
    if not names and not superseded:
        return
    with recorded([results / OUTDATED]):
        for name in superseded:
            _remove(results / OUTDATED / name)
        for name in names:
            (results / OUTDATED / name).parent.mkdir(parents=True, exist_ok=True)
            (results / name).rename(results / OUTDATED / name)
            record_of(results / name).unlink(missing_ok=True)
        for folder in sorted((results / OUTDATED).glob("**/"), reverse=True):
            if not any(folder.iterdir()):
                folder.rmdir()


def _forget_removed(results: Path, run: Run) -> Iterator[str]:
    if not (results / _SEEN).exists():
        return
    seen = json.loads((results / _SEEN).read_bytes())
    for plan in [plan for plan in seen if str(_at(results, plan)) in run.current]:
        if removed := set(seen.pop(plan)) - _members(results, plan):
            names = _made_from(results, run, {str(_at(results, plan).with_name(paths.DONE))})
            for name in [*names, OUTDATED]:
                _remove(results / name)
            for path in _at(results, paths.REVIEW).glob("*/*"):
                if path.name.partition(".")[0] in removed:
                    _remove(path)
            if for_people := [name for name in names if _FOR_PEOPLE.fullmatch(name)]:
                yield (
                    "A series or a patient has left the study, so the results that may hold them are "
                    f"deleted: {listed(for_people)}. Run their targets to make them again."
                )
    _write_seen(results, seen)


def _write_seen(results: Path, seen: dict[str, list[str]]) -> None:
    if any(seen.values()):
        (results / _SEEN).parent.mkdir(exist_ok=True)
        write_whole(results / _SEEN, json.dumps(seen))
    else:
        (results / _SEEN).unlink(missing_ok=True)


def _remove_unplanned(results: Path, run: Run) -> None:
    """Batches that are now cut otherwise, and what lies where releases without batch folders put it."""
    if str(_at(results, paths.TABLES / "series.tsv")) in run.current:
        plan, members = _plan(results, paths.PLAN), _members(results, paths.PLAN)
        steps = {step: _at(results, step).parent for step in _STEPS}
        unplanned = [path for step in steps.values() for path in step.glob("*") if path.name not in plan]
        for folder, step in (("stores", paths.MASKS), ("detection", paths.EVALUATIONS)):
            replaced = by_series(steps[step].glob("*"))
            by_key = (path for path in (results / folder).glob("*") if _KEY.fullmatch(path.name))
            unplanned += [path for path in by_key if path.name in replaced or path.name not in members]
        for pattern in ("batches", "manifests/*.*.json", "manifests/cohort.json", "manifests/work.json"):
            unplanned += results.glob(pattern)
        for path in unplanned:
            _remove(path)


def _made_from(results: Path, run: Run, changed: set[str]) -> list[str]:
    """The outputs that are not current, and that come from one of `changed` or from what is unknown."""
    inputs_of = cache(run.inputs_of)

    @cache
    def is_stale(path: str) -> bool:
        if path in run.current or Path(path).is_relative_to(results / "weights"):
            return False
        inputs = inputs_of(path)
        if inputs is None:
            return Path(path).exists()
        return any(source in changed or is_stale(source) for source in inputs)

    def outputs(folder: Path) -> Iterator[Path]:
        for path in sorted(folder.glob("[!.]*")):
            if path.name in _LEFT_ALONE or str(path) in run.current:
                continue
            if inputs_of(str(path)) != []:
                yield path
            elif path.is_dir() and path.suffix != ".zarr":
                yield from outputs(path)

    return [_name(results, path) for path in outputs(results) if is_stale(str(path))]


def _members(results: Path, plan: str) -> set[str]:
    planned = _plan(results, plan)
    return (
        {series for batch in planned.values() for series in batch["series"]}
        if plan == paths.PLAN
        else set(planned)
    )


def _plan(results: Path, plan: str) -> dict[str, dict]:
    return json.loads(_at(results, plan).read_bytes()) if _at(results, plan).exists() else {}


def _at(results: Path, path: str) -> Path:
    return results / Path(path).relative_to(paths.RESULTS)


def _name(results: Path, path: str | Path) -> str:
    return Path(path).relative_to(results).as_posix()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    record_of(path).unlink(missing_ok=True)
