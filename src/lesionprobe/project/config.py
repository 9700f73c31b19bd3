"""Check a config against the schema, and fill in its defaults."""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError, validators

from lesionprobe.base.errors import InputError
from lesionprobe.base.plugins import check_reference, is_reference
from lesionprobe.encoders.catalog import BUILT_IN, Backbone, resolve_backbones
from lesionprobe.ingest.channel_choice import COMPONENTS, Channel
from lesionprobe.ingest.finding.attributes import attributes_path
from lesionprobe.ingest.finding.cohort_files import read_patterns
from lesionprobe.project.config_file import QUOTE_PATTERN
from lesionprobe.project.layout import workflow_dir
from lesionprobe.scoring.scorer_names import name_scorers

Config = dict[str, Any]

_DETECTOR = "dinov2-small"
# Named here, because the anatomies themselves load numeric libraries.
_ANATOMIES = ("auto", "chest", "generic", "brain", "ultrasound")
_REGIONS = ("body", "lung", "head", "brain", "field", "organ")

# JSON Schema takes 10.0 for an integer, but a seed or a count of 10.0 fails far from its cause.
_Validator = validators.extend(
    Draft202012Validator,
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int),
)


@cache
def load_schema() -> dict[str, Any]:
    return yaml.safe_load((workflow_dir() / "configs" / "schema.yaml").read_bytes())


def defaults(section: str) -> Config:
    return _with_defaults({}, load_schema()["properties"][section])


def resolve_config(given: Mapping[str, Any]) -> Config:
    """A copy of `given` with every default, or an InputError that names each wrong key and value.

    It checks that the paths exist, and reads nothing of the cohort.
    """
    schema = load_schema()
    config = _with_defaults(_typed(copy.deepcopy(dict(given)), schema, schema["$defs"]), schema)
    problems = [line for error in _Validator(schema).iter_errors(config) for line in _explain(error)]
    if problems := problems or list(_conflicts(_respell(config))):
        raise InputError("\n".join(f"config: {problem}" for problem in problems))
    return config


def channel_setting(given: Any) -> Channel:
    """`cohort.channel` in one spelling.

    >>> channel_setting(["Gray", "0001"])
    ['grey', 1]
    """
    if isinstance(given, list):
        return [channel_setting(name) for name in given]  # type: ignore[misc]
    name = str(given).strip().lower()
    return int(name) if name.isdecimal() else "grey" if name == "gray" else name


def _respell(config: Config) -> Config:
    for section, key in (
        (config["cohort"], "path"),
        (config["forecast"]["cohort"], "path"),
        (config["forecast"], "weights"),
    ):
        if key in section:
            section[key] = str(Path(section[key]).expanduser())
    if (background := config["cohort"]["mask_background"]) is not None:
        config["cohort"]["mask_background"] = str(background).lower()
    if "channel" in config["cohort"]:
        config["cohort"]["channel"] = channel_setting(config["cohort"]["channel"])
    return config


# Stands for a value inside a mapping with free keys, such as `model_args`.
_OPEN = {"type": "object"}


def _typed(value: Any, schema: dict[str, Any], shared: dict[str, Any]) -> Any:
    """Reads text as a number, true, false or null, where the schema allows no text.

    Snakemake's `--config` leaves every value in a list or a section as text, and YAML does so with 1e-3.
    """
    if "$ref" in schema:
        schema = shared[schema["$ref"].rpartition("/")[2]]
    if isinstance(value, dict):
        entries = schema.get("properties", {})
        other = _OPEN if schema.get("type") == "object" and not entries else {}
        return {key: _typed(own, entries.get(key, other), shared) for key, own in value.items()}
    if isinstance(value, list):
        return [_typed(own, _OPEN if schema is _OPEN else schema.get("items", {}), shared) for own in value]
    if isinstance(value, str) and not _takes_text(schema, value):
        with suppress(ValueError):
            return (
                json.loads("null" if value == "None" else value.lower()) if value[:1] not in '[{"' else value
            )
    return value


def detector_backbones(config: Mapping[str, Any]) -> dict[str, Backbone]:
    """Those that labels may choose from, the default first."""
    listed, name = resolve_backbones(config["backbones"]), config["detect"]["backbone"]
    if name != "auto":
        return {name: (BUILT_IN | listed)[name]}
    several = len(listed) > 1 and not config["detect"]["blocks"]
    others = {name: one for name, one in listed.items() if several and not one.untrained}
    return {_DETECTOR: (BUILT_IN | listed)[_DETECTOR]} | others


def _takes_text(schema: dict[str, Any], text: str) -> bool:
    """A key of several types may allow only certain words, as `detect.labelled` does."""
    kinds = schema.get("type", "string")
    if "null" in kinds and text in ("null", "None"):
        return False
    return kinds == "string" or ("string" in kinds and bool(re.search(schema.get("pattern", ""), text)))


def _with_defaults(value: Any, schema: dict[str, Any]) -> Any:
    if schema.get("type") != "object" or "properties" not in schema:
        return value
    if value is None:  # a section whose lines are all commented out
        value = {}
    if isinstance(value, dict):
        for key, entry in schema["properties"].items():
            if "default" in entry:
                value.setdefault(key, copy.deepcopy(entry["default"]))
            elif "properties" in entry:
                value[key] = _with_defaults(value.get(key), entry)
    return value


def _explain(error: ValidationError) -> Iterator[str]:
    place = [str(part) for part in error.absolute_path]
    if error.validator == "additionalProperties":
        assert isinstance(error.schema, dict) and isinstance(error.instance, dict)
        known = list(error.schema["properties"])
        for key in (str(key) for key in error.instance if key not in known):
            close = get_close_matches(key.strip().lower(), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Known here: {', '.join(known)}."
            yield f"unknown key {'.'.join([*place, key])!r}. {hint}"
    elif place in (["cohort", "images"], ["cohort", "masks"]) and isinstance(error.instance, dict):
        yield f"{'.'.join(place)} is no text. {QUOTE_PATTERN}"
    elif place == ["detect", "labelled"]:
        yield (
            f"detect.labelled: {error.instance!r} is not `auto`, a number of patients, `all`, or a list of "
            'ids such as ["001", "007"].'
        )
    elif place[:2] == ["cohort", "channel"]:
        yield f"cohort.channel: {error.instance!r} is not a name, a number from 0, or a list of those."
    else:
        is_number = isinstance(error.instance, int | float)
        hint = " Put it in quotes." if error.validator_value == "string" and is_number else ""
        yield f"{'.'.join(place)}: {error.message}.{hint}"


def _conflicts(config: Config) -> Iterator[str]:
    """Problems that lie between keys, which a schema explains badly."""
    yield from _path_problems(config["cohort"], "cohort")
    yield from _reading_problems(config["cohort"], config["forecast"]["cohort"]["source"] == "sheet")
    yield from _path_problems(config["forecast"]["cohort"], "forecast.cohort")
    yield from _forecast_problems(config)
    if config["detect"]["backbone"] not in (
        known := ["auto", *(BUILT_IN | resolve_backbones(config["backbones"]))]
    ):
        yield f"detect.backbone: {config['detect']['backbone']!r} is not one of {', '.join(known)}."
    yield from _refiner_problems(config["detect"])
    try:
        name_scorers(config["depth"]["scorers"])
    except InputError as error:
        yield f"depth.scorers: {error}"
    yield from _anatomy_problems(config["cohort"]["anatomy"], config["depth"]["regions"] or [])
    for section, key in (("input", "window"), ("forecast", "window"), ("cohort", "picture_window")):
        low, high = config[section].get(key) or (0, 1)
        if low >= high:
            yield (
                f"{section}.{key}: {low} is not below {high}. Give the lowest and highest value, not level "
                "and width."
            )


def _reading_problems(cohort: Config, has_visits: bool) -> Iterator[str]:
    """A key that the source would pass over is a mistake. A sheet of visits reads `channel` too."""
    source = cohort["source"]
    for key, sources in (
        ("images", ["files"]),
        ("masks", ["files"]),
        ("patients", ["files"]),
        ("picture_window", ["files", "sheet"]),
        ("channel", ["files", "sheet", "folder", "idc"]),
    ):
        if cohort.get(key, {}) != {} and source not in sources and not (has_visits and key == "channel"):
            wanted = " or ".join(map(repr, sources))
            yield f"cohort.{key} is set, but cohort.source is {source!r}. Set source to {wanted}."
    channel = cohort.get("channel", [])
    if "{channel" not in cohort.get("images", "").lower() and channel != "grey":
        for name in channel if isinstance(channel, list) else [channel]:
            if isinstance(name, str) and name not in ("red", "green", "blue", *COMPONENTS):
                yield (
                    f"cohort.channel: {name!r} is not grey, red, green, blue or a number from 0, nor one "
                    f"of {', '.join(COMPONENTS)}, and cohort.images has no {{channel}}."
                )
    try:
        if source == "files" and "images" not in cohort:
            yield 'cohort.images is missing: give a pattern, such as "{patient}.png".'
        elif source == "files":
            read_patterns(cohort["images"], cohort.get("masks"))
    except InputError as error:
        yield str(error)
    yield from _table_problems(cohort, "cohort.attributes")
    yield from _table_problems(cohort, "cohort.patients")
    if cohort["patients"] and "column" not in cohort["patients"]:
        yield "cohort.patients needs `column`, the table's column that holds each image's patient."
    if "picture_window" in cohort and cohort["modality"] not in ("auto", "CT"):
        yield f"cohort.picture_window gives the HU of a CT, but cohort.modality is {cohort['modality']}."


def _table_problems(cohort: Config, key: str) -> Iterator[str]:
    table = cohort[key.rpartition(".")[2]]
    if table and not table.keys() >= {"path", "match"}:
        yield (
            f"{key} needs both `path`, the table, and `match`, its column that holds a patient id or an "
            "image's file name."
        )
    elif table:
        try:
            attributes_path(table, cohort.get("path", "."), key)
        except InputError as error:
            yield str(error)


def _refiner_problems(detect: Config) -> Iterator[str]:
    if is_reference(refiner := detect["refiner"]):
        try:
            check_reference(refiner)
        except InputError as error:
            yield f"detect.refiner: {error}"
    elif refiner not in ("sam2", "none"):
        yield f"detect.refiner: {refiner!r} is not sam2 or none, nor a 'my_module:name'."
    if (folder := detect["refiner_weights"]) and not Path(folder).is_dir():
        yield f"detect.refiner_weights: {folder!r} is not a folder (looked from {Path.cwd()})."


def _anatomy_problems(anatomy: str, regions: list[str]) -> Iterator[str]:
    """The regions of a user's anatomy are known only once it has run."""
    if is_reference(anatomy):
        try:
            check_reference(anatomy)
        except InputError as error:
            yield f"cohort.anatomy: {error}"
        return
    if anatomy not in _ANATOMIES:
        yield f"cohort.anatomy: {anatomy!r} is not one of {', '.join(_ANATOMIES)}, nor a 'my_module:name'."
    for region in (region for region in regions if region not in _REGIONS):
        yield f"depth.regions: {region!r} is not one of {', '.join(_REGIONS)}."


def _forecast_problems(config: Config) -> Iterator[str]:
    forecast = config["forecast"]
    known = [*(BUILT_IN | resolve_backbones(config["backbones"])), "3dino"]
    if forecast["encoder"] not in known:
        yield f"forecast.encoder: {forecast['encoder']!r} is not one of {', '.join(known)}."
    if (forecast["encoder"] == "3dino") != ("weights" in forecast):
        yield (
            "forecast.encoder: 3dino and forecast.weights go together. Its checkpoint is not downloaded "
            "for you."
        )
    elif "weights" in forecast and not Path(forecast["weights"]).is_file():
        yield f"forecast.weights: {forecast['weights']!r} is not a file (looked from {Path.cwd()})."
    if sum(forecast["shares"].values()) >= 1:
        yield "forecast.shares add up to 1 or more, which leaves no patient to train on."
    if forecast["folds"] and forecast["audit"]["interval"] == "paper":
        yield "forecast.audit.interval: paper does not allow for the training that forecast.folds share."
    visits = forecast["cohort"]
    if visits["columns"] and visits["source"] != "sheet":
        yield "forecast.cohort.columns is for the source sheet."
    yield from _table_problems(visits, "forecast.cohort.attributes")
    if forecast["covariates"] and visits["source"] not in ("sheet", "planted") and not visits["attributes"]:
        yield (
            "forecast.covariates names columns of a table, so forecast.cohort.attributes must name that "
            "table."
        )


def _path_problems(cohort: Config, key: str) -> Iterator[str]:
    source = cohort["source"]
    kind = "file" if source == "sheet" else "folder"
    if source not in ("folder", "files", "sheet"):
        if "path" in cohort:
            local = "'folder', 'files'" if key == "cohort" else "'folder'"
            yield f"{key}.path is set, but {key}.source is {source!r}. Set source to {local} or 'sheet'."
    elif "path" not in cohort:
        yield f"{key}.path is missing: give the {'sheet' if source == 'sheet' else kind}."
    elif not (Path.is_dir if kind == "folder" else Path.is_file)(Path(cohort["path"])):
        yield f"{key}.path: {cohort['path']!r} is not a {kind} (looked from {Path.cwd()})."
