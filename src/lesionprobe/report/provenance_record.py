"""The record of what a study was run with, as `provenance/<study>.json` holds it."""

from typing import Any, NotRequired, TypedDict


class Ran(TypedDict):
    """What the config alone does not tell of a depth study or a detector.

    Attributes:
        channels: each set of channels that formed an image.
        boxed: the number of series whose lesions are only boxes.
        merged: the most segments of one image that count as lesion.
        scored: the scorers or detectors with an AUROC.
        measures: those of `dice`, `auroc` and `cpm` that have a value.
        dice_patients: the number of patients behind the detector's Dice.
        grid: patches a side, on which an AUROC is taken.
        search_recall: the lowest share of exact neighbours that a checked search found.
        search_methods: the searches that ran where an approximate one was asked for.
    """

    only_pictures: bool
    channels: list[list[str]]
    boxed: int
    merged: int
    scored: list[str]
    measures: list[str]
    dice_patients: int
    grid: int
    search_recall: NotRequired[float]
    search_methods: NotRequired[list[str]]


class FittedDetector(TypedDict):
    """As in `Metadata` and its `settings`. `head` is the `head_summary`."""

    views: list[str]
    blocks: list[int]
    probe: dict[str, int] | None
    traits: dict[str, Any]
    side_px: int | None
    dice_by_features: dict[str, float]
    head: dict[str, Any]
    refiner: str
    fitted_on: str
    labelled: int
    threshold: float
    networks: bool


class Record(TypedDict):
    """`weights` are checksums by model. `judged` has the patients and patches behind each split's AUROC."""

    format_version: int
    study: str
    collection: str
    seeds: list[int]
    compute: list[dict[str, str]]
    weights: dict[str, str]
    archive_terms: str
    config: dict[str, Any]
    python: str
    packages: dict[str, str]
    series: list[dict[str, Any]]
    user_code: NotRequired[dict[str, str]]
    anatomy: NotRequired[dict[str, Any]]
    ran: NotRequired[Ran]
    judged: NotRequired[list[dict[str, Any]]]
    detector: NotRequired[FittedDetector]
