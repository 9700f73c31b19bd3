"""A methods paragraph and its references, written from a study's provenance alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from math import floor
from typing import Any

from lesionprobe.base.cohort_label import (
    PLANTED_PREFIX,
    SEMI_SYNTHETIC,
    SYNTHETIC,
    UNKNOWN_COLLECTION,
    collection_of,
)
from lesionprobe.base.plugins import is_reference
from lesionprobe.report import citations
from lesionprobe.report.phrases import counted, listed
from lesionprobe.report.provenance import Record
from lesionprobe.scoring.scorer_names import DEFAULT_SCORERS, POSITION, SUPERVISED, scorer_name

_SPLITS = {
    "crossfit": "each patient was scored against the other patients' tokens",
    "holdout": "bank and evaluation patients were kept apart",
}

_OWN = "our own [describe it]"
_SCORES = {
    "knn": "a token's mean distance to the {k} nearest bank tokens, by {search}",
    "residual": "the length of a token outside up to {rank} leading principal components of the bank",
    "residual_centred": "the length of a centred token outside up to {rank} principal components of the bank",
    "projection_energy": "the length of a token in 8 principal components of the sparsest 5% of the bank",
}
_TAUGHT = {
    SUPERVISED: "the scorer supervised (a linear discriminant on each block's tokens)",
    POSITION: "the control position (a mean mask)",
}
_CITE_DATA = "[describe and cite the source]"


class _References:
    """Numbers each reference at its first use."""

    def __init__(self) -> None:
        self.listed: list[str] = []

    def cite(self, references: Iterable[str]) -> str:
        references = list(references)
        self.listed = list(dict.fromkeys([*self.listed, *references]))
        numbers = ", ".join(str(self.listed.index(one) + 1) for one in references)
        return f" [{numbers}]" if numbers else ""


def methods_text(record: Record) -> str:
    """The paragraph, an empty line, and a line for each reference."""
    references = _References()
    data = _data(record, references)
    models = listed(_model(name, checksum, references) for name, checksum in record["weights"].items())
    describe: Any = {"depth": _depth, "detect": partial(_detect, references=references)}.get(
        record["study"], _forecast
    )
    paragraph = " ".join(
        [
            data,
            *_channels(record),
            *_boxes(record),
            *_anatomy(record),
            *describe(record, models),
            _software(record),
        ]
    )
    lines = [f"[{number}] {text}" for number, text in enumerate(references.listed, 1)]
    return "\n".join([paragraph, "", *lines]).strip() + "\n"


def _data(record: Record, references: _References) -> str:
    patients, collection = len({one["patient"] for one in record["series"]}), record["collection"]
    if collection == SYNTHETIC:
        return f"The data were synthetic: {patients} phantom patients."
    real = {one["patient"].removeprefix(PLANTED_PREFIX) for one in record["series"]}
    if collection == SEMI_SYNTHETIC:
        collection = collection_of(real)
    if record["archive_terms"]:
        cited = references.cite(re.findall(r"^Cite: (.*)", record["archive_terms"], re.M))
        archive = references.cite([citations.ARCHIVE])
        return f"We studied {patients} patients{cited} from the Imaging Data Commons{archive}."
    if collection == UNKNOWN_COLLECTION:
        # A forecast has a cohort of its own, unless its visits were planted in this one.
        shared = record["study"] in ("depth", "detect") or record["collection"] == SEMI_SYNTHETIC
        if not (preset := shared and citations.preset_collection(record["config"]["cohort"], real)):
            return f"We studied {patients} patients {_CITE_DATA}."
        collection = preset
    sources = (
        name + references.cite(citations.COLLECTIONS[name])
        if name in citations.COLLECTIONS
        else f"{'another source' if name == UNKNOWN_COLLECTION else name} {_CITE_DATA}"
        for name in collection.split(" and ")
    )
    return f"We studied {patients} patients from {listed(sources)}."


def _unit(record: Record) -> str:
    return "picture" if record.get("ran", {}).get("only_pictures") else "slice"


def _channels(record: Record) -> Iterator[str]:
    for names in record.get("ran", {}).get("channels", []):
        first, *further = names
        if names == ["red", "green", "blue"]:
            yield "Colour pictures were encoded in colour, unless an encoder took only their brightness."
        else:
            yield (
                f"The channels {listed(names)} formed one image, and each was scaled by itself. The encoder "
                f"saw {first} as green, and {listed(further)} as red and blue"
                f"{', averaged in turn' * (len(further) > 2)}. Regions, and any encoder or control that "
                f"takes one channel, used {first}."
            )


def _boxes(record: Record) -> Iterator[str]:
    if count := record.get("ran", {}).get("boxed"):
        yield (
            f"In {count} series the lesions were marked by boxes. All of a box counted as lesion, and those "
            "patients have no Dice."
        )


def _anatomy(record: Record) -> Iterator[str]:
    if "anatomy" in record:
        name = record["anatomy"]["name"]
        own = " [describe it and its intensity scaling]" if is_reference(name) else ""
        yield f"Regions, controls and synthetic lesions were those of the anatomy {name}{own}."


def _model(name: str, checksum: str, references: _References) -> str:
    if checksum == "untrained":
        return f"{name} (seeded random weights)"
    return name + (references.cite([citations.MODELS[name]]) if name in citations.MODELS else " [cite it]")


def _depth(record: Record, models: str) -> Iterator[str]:
    depth, given = record["config"]["depth"], record["config"]["input"]
    window = "clipped at {:g} and {:g}".format(*given["window"] or record["anatomy"]["window"])
    unit = _unit(record)
    each = "picture's" if unit == "picture" else "series'"
    percentile = f"scaled from each {each} 0.5th to its 99.5th percentile"
    modalities = {one["modality"] for one in record["series"]} - {"SEG"}
    windowed = modalities & {"CT"} if given["scaling"] == "auto" else modalities
    windowed = set() if given["scaling"] == "percentile" else windowed
    for names, scaling in ((windowed, window), (modalities - windowed, percentile)):
        if names:
            yield f"{listed(sorted(names))} intensities were {scaling}."
    if windowed and "meddinov3" in record["weights"]:
        yield "For meddinov3 the window was its own, -1000 to 1000 HU."
    yield (
        f"{unit.capitalize()}s were resized to {given['size']} pixels for the largest patch size, and patch "
        f"tokens were taken after every block of the frozen {models}."
    )
    yield (
        f"A bank of at most {depth['bank_tokens']:,} tokens was drawn blind to masks, and "
        f"{', and in a second analysis '.join(_SPLITS[split] for split in depth['splits'])}."
    )
    for entry in depth.get("scorers", DEFAULT_SCORERS):
        definition = _SCORES.get(entry, _OWN).format(**depth | {"search": _search(record)})
        yield f"The score {scorer_name(entry)} was {definition}."
    yield "Patches that held only padding, to a square or stored in the file, were left out."
    if any(one["n_positive"] for one in record["judged"]):
        yield from _judging(record)
    else:
        yield "There was no outlined lesion to judge, so no AUROC was computed."


def _search(record: Record) -> str:
    """A small bank is searched exactly whatever the config asks for, and so is any bank on a GPU."""
    ran = record.get("ran", {})
    if record["config"]["depth"]["search"] == "exact" or ran.get("search_methods") == ["exact"]:
        return "exact search"
    recall = ran.get("search_recall")
    if recall is None:
        return "a search that was allowed to be approximate"
    if recall == 1:
        return "a search that found every exact neighbour in the samples checked"
    share = f"{floor(1000 * recall) / 10:g}%"
    return f"approximate search, which found at least {share} of the exact neighbours in each sample checked"


def _judging(record: Record) -> Iterator[str]:
    depth = record["config"]["depth"]
    part = f"more than {100 * depth['min_overlap']:g}%" if depth["min_overlap"] else "any part"
    outlines = f"{depth['min_readers']} or more outlines" if depth["min_readers"] > 1 else "an outline"
    yield f"A patch was positive if {part} of it lay within {outlines}."
    judged = ", and in the second analysis over ".join(
        "{n_positive:,} positive and {n_negative:,} negative patches of {n_patients} patients".format(**one)
        for one in sorted(record["judged"], key=lambda one: depth["splits"].index(one["split"]))
    )
    yield (
        f"AUROC was computed over {judged}, from {_unit(record)}s with a lesion and at most as many without, "
        "beside scorers without a model. Its 95% intervals, where two or more patients had a lesion, came "
        "from a jackknife over patients. They allow for the choice of the best block and control."
    )
    scored = record.get("ran", {}).get("scored", ())
    if taught := [words for name, words in _TAUGHT.items() if name in scored]:
        yield f"Only {listed(taught)} learned from outlines, and never from the scored patient's."


def _detect(record: Record, models: str, references: _References) -> Iterator[str]:
    detect = record["config"]["detect"]
    fitted = record["detector"]
    chosen = fitted.get("blocks", detect["blocks"])
    blocks = f"block{'s' * (len(chosen) > 1)} {listed(chosen)}" if chosen else "blocks chosen on implants"
    traits, patients = fitted["traits"], fitted.get("fitted_on", "the cohort").rpartition(", ")[2]
    side, probe, head = (
        fitted.get("side_px") or traits["canvas_px"],
        fitted.get("probe", {}),
        fitted.get("head", {}),
    )
    seen = (
        f"whole {_unit(record)}s at about {side} pixels"
        if side
        else f"{listed(fitted['views'])} planes at {detect['pixel_mm']:g} mm a pixel"
    )
    if probe is None:
        yield f"The detector read {blocks} of the frozen {models}, in {seen}."
    else:
        yield (
            f"A probe on the frozen {models} was fitted to find a synthetic {traits['noun']} wherever one "
            f"was implanted in the images of {patients}, in {seen}. It read {blocks}, and no real outline "
            "entered that fit."
        )
    if tried := len(fitted.get("dice_by_features", ())):
        yield f"Those were chosen among {tried} by the Dice of labelled patients, each left out in turn."
    if probe is not None and (probe.get("hidden") or not detect.get("rounds")):
        yield f"Each patient was scored by such a probe fitted on others (at most {detect['folds']} folds)."
    elif detect.get("rounds"):
        yield (
            "In self-training, a logistic regression on the tokens was fitted again and again on its own "
            "surest outlines in any images that were not labelled."
        )
    if head.get("kind"):
        kind = "a logistic regression" if head["kind"] == "linear" else "a small convolutional network"
        yield f"The segmentation head was {kind}."
    if head.get("refined"):
        refiner = f"SAM 2.1{references.cite([citations.SAM2])}" if fitted["refiner"] == "sam2" else _OWN
        yield f"Its map prompted a segmenter, {refiner}, whose outlines were averaged by their fit to it."
    if fitted.get("networks"):
        yield (
            "In scans without gaps, its scores were joined with those of small 3D convolutional networks, "
            "which were trained on synthetic lesions in the same folds."
        )
    if taught := fitted.get("labelled"):
        yield (
            f"The real outlines of {counted(taught, 'patient')} were learnt from. Each such patient "
            f"was judged by a head that had not seen their outline (at most {detect['folds']} folds)."
        )
    yield from _detector_judging(record)


def _detector_judging(record: Record) -> Iterator[str]:
    if "ran" not in record:
        yield "Where there were outlines, it was judged by Dice, AUROC, average precision and FROC."
        return
    measures, pictures = record["ran"]["measures"], record["ran"]["only_pictures"]
    if "dice" in measures:
        yield (
            f"Dice was computed for each patient over all their {'pixels' if pictures else 'voxels'}, at a "
            "threshold that the detector set without their masks."
        )
    if "auroc" in measures:
        yield f"AUROC and average precision were computed on a 16 × 16 grid of every {_unit(record)}."
    if "cpm" in measures:
        yield (
            f"FROC was computed on {'pictures' if pictures else 'scans without gaps'}, with at most "
            f"{record['config']['detect']['candidates']} candidates each."
        )
    yield "Intervals are 95%, over patients." if measures else "No lesion was outlined, so it was not judged."


def _forecast(record: Record, models: str) -> Iterator[str]:
    forecast = record["config"]["forecast"]
    (first, second, last), crop, audit = forecast["visits"], forecast["crop"], forecast["audit"]
    counts = Counter({one["patient"]: one["partition"] for one in record["series"]}.values())
    folds = record["study"] == "forecast" and forecast["folds"]
    audited = "test" if record["study"] == "forecast_test" else "train" if folds else "validation"
    if forecast["cohort"]["source"] == "planted":
        planted = forecast["cohort"]["planted"]
        yield (
            f"The visits were semi-synthetic: one volume of each patient seeded {planted['courses']} "
            f"course{'s' * (planted['courses'] > 1)} of three visits, in which the lesion was deformed "
            "smoothly and rigid motion, noise and intensity drift were added. The early and the late "
            f"change had a correlation of {planted['personal']:g}. All courses of a patient lay in one "
            "partition and counted as one patient."
        )
    block = f"block {forecast['block']}" if forecast.get("block") else "the last block"
    yield (
        f"Visits {second} and {last} were registered rigidly to {first}, cropped to a side of "
        f"{crop['crop_voxels']} voxels of {crop['spacing_mm']:g} mm around the first lesion, and encoded by "
        f"{block} of the frozen {models}."
    )
    epochs = counted(forecast["correction"]["epochs"], "epoch")
    epochs += "" if any(forecast["correction"]["shares"]) else ", without occlusion"
    covariates = f", given {listed(forecast['covariates'])}" if forecast["covariates"] else ""
    yield (
        f"A reduced-rank baseline and a neural correction ({epochs}) were fitted on {counts['train']} "
        f"patients to forecast the latent of {last}{covariates}."
    )
    source = (
        "Student's t on each patient's influence as recipient and as donor"
        if audit["interval"] == "donors"
        else f"{audit['resamples']:,} bootstrap resamples of patients as recipients"
    )
    whom = (
        f"those patients in {folds} folds, each with models of the other folds, and"
        if folds
        else f"{counts[audited]} {audited} patients"
    )
    within = f" within the strata of {forecast['stratum']}" if forecast["stratum"] else ""
    widened = ", widened for the shared training by Nadeau and Bengio's factor" if folds else ""
    yield (
        f"The Patient, Place, Prior audit ran on {whom} with "
        f"{audit['permutations']} donor permutations{within}; 95% intervals come from {source}{widened}."
    )


def _software(record: Record) -> str:
    packages, seeds = record["packages"], record["seeds"]
    precision, hardware, torch = (
        listed(sorted({one[key] for one in record["compute"] if key in one}))
        for key in ("precision", "hardware", "torch")
    )
    return (
        f"We used lesionprobe {packages['lesionprobe']} with seed{'s' * (len(seeds) > 1)} {listed(seeds)}. "
        f"Encoders ran in {precision} on {hardware}, with PyTorch {torch}."
    )
