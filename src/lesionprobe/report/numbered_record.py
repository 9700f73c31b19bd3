"""What the report may hold of a study's provenance when it identifies nobody."""

from collections.abc import Mapping
from typing import Any

from lesionprobe.base.plugins import is_reference
from lesionprobe.report.provenance_record import Record

WITHHELD = "[withheld]"

_KEPT = (
    *("format_version", "study", "collection", "seeds", "compute", "weights", "archive_terms", "python"),
    *("packages", "anatomy", "ran", "judged", "detector"),
)
# The settings whose text is a choice of method. Any other may be a path, a pattern, an id or a person's word.
_METHOD = {
    *("source", "channel", "missing_mask", "modality", "collection", "studies", "backbones", "name"),
    *("architecture", "sha256", "objective", "scaling", "device", "precision", "splits", "strata", "search"),
    *("regions", "backbone", "controls", "views", "formats", "visits", "covariates", "encoder", "average"),
    "interval",
}
_CODE = {"anatomy", "scorers", "factory"}
# Their keys are the user's own.
_OPEN = {"exclude", "model_args", "columns", "names"}


def without_modules(record: Record) -> Record:
    """The module of `my_module:name` is the name of a user's file, so only the name stays."""
    shown = record.copy()
    shown["user_code"] = {_named(name): code for name, code in record.get("user_code", {}).items()}
    if anatomy := record.get("anatomy"):
        name = anatomy["name"]
        shown["anatomy"] = anatomy | {"name": _named(name), "why": anatomy["why"].replace(name, _named(name))}
    return shown


def numbered_record(record: Record, numbers: Mapping[str, str]) -> dict[str, Any]:
    """`numbers` are by patient id, in their order."""
    record, places = without_modules(record), {patient: at for at, patient in enumerate(numbers)}
    series = (
        {"patient": numbers[one["patient"]]}
        | {name: one[name] for name in ("modality", "partition", "visit") if name in one}
        for one in sorted(record["series"], key=lambda one: (places[one["patient"]], one.get("modality", "")))
    )
    kept = {name: value for name, value in record.items() if name in (*_KEPT, "user_code")}
    return kept | {"config": _settings(record["config"]), "series": list(series)}


def _settings(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        if key in _OPEN and value:
            return WITHHELD
        return {name: _settings(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_settings(inner, key) for inner in value]
    if not isinstance(value, str) or not value or key in _METHOD:
        return value
    return _named(value) if key in _CODE else WITHHELD


def _named(reference: str) -> str:
    return f"user:{reference.rpartition(':')[2]}" if is_reference(reference) else reference
