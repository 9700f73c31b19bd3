"""A methods paragraph and its references, written from a study's provenance alone."""

import re
from collections import Counter
from collections.abc import Iterator
from math import floor

from lesionprobe.base.cohort_label import (
    PLANTED_PREFIX,
    SEMI_SYNTHETIC,
    SYNTHETIC,
    UNKNOWN_COLLECTION,
    collection_of,
)
from lesionprobe.base.plugins import is_reference
from lesionprobe.report import citations
from lesionprobe.report.citations import References
from lesionprobe.report.detector_methods import detector_methods
from lesionprobe.report.phrases import counted, listed
from lesionprobe.report.provenance_record import Record
from lesionprobe.scoring.scorer_names import POSITION, SUPERVISED, scorer_name

_SPLITS = {
    "crossfit": "each patient was scored against the other patients' tokens",
    "holdout": "bank and evaluation patients were kept apart",
}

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
_SOURCE = "where the data come from, and their approval"
_MODALITIES = {"US": "Ultrasound intensities", "OT": "Intensities"}


def methods_text(record: Record) -> str:
    """The paragraph, an empty line, and a line for each reference. A last line says what it cannot know."""
    references = References()
    data = _data(record, references)
    models = listed(_model(name, checksum, references) for name, checksum in record["weights"].items())
    if record["study"].startswith("forecast"):
        sentences = [*_forecast(record, models)]
    else:
        describe = _depth if record["study"] == "depth" else detector_methods
        sentences = [*_channels(record), *_masks(record), *_anatomy(record, references), *_scaling(record)]
        sentences += describe(record, models, references)
    lines = [f"[{number}] {text}" for number, text in enumerate(references.listed, 1)]
    lines += ["", f"For you to add: {'; '.join(references.missing)}."] * bool(references.missing)
    return (
        "\n".join([" ".join([data, *sentences, _software(record)]), "", *lines])
        .strip()
        .replace("\n\n\n", "\n\n")
        + "\n"
    )


def _data(record: Record, references: References) -> str:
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
            return references.lacking(f"We studied {counted(patients, 'patient')}.", _SOURCE)
        collection = preset
    sources = (
        name + references.cite(citations.COLLECTIONS[name])
        if name in citations.COLLECTIONS
        else references.lacking("another source" if name == UNKNOWN_COLLECTION else name, _SOURCE)
        for name in collection.split(" and ")
    )
    return f"We studied {patients} patients from {listed(sources)}."


def _unit(record: Record) -> str:
    return "picture" if record["ran"]["only_pictures"] else "slice"


def _channels(record: Record) -> Iterator[str]:
    chosen = record["config"]["cohort"].get("channel")
    if not record["ran"]["channels"] and chosen is not None:
        name = chosen[0] if isinstance(chosen, list) else chosen
        yield "Colours were blended into grey." if name == "grey" else f"Only the channel {name} was read."
    for names in record["ran"]["channels"]:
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


def _masks(record: Record) -> Iterator[str]:
    if (merged := record["ran"]["merged"]) > 1:
        yield f"Where an image had several lesion segments (up to {merged}), their union counted as lesion."
    if count := record["ran"]["boxed"]:
        yield (
            f"In {count} series the lesions were marked by boxes. All of a box counted as lesion, and those "
            "patients have no Dice."
        )


def _anatomy(record: Record, references: References) -> Iterator[str]:
    name = record["anatomy"]["name"]
    if is_reference(name):
        references.lacking(name, "what your anatomy does, with its intensity scaling")
    yield f"Regions, controls and synthetic lesions were those of lesionprobe's anatomy “{name}”."


def _model(name: str, checksum: str, references: References) -> str:
    if checksum == "untrained":
        return f"{name} (seeded random weights)"
    if name in citations.MODELS:
        return name + references.cite([citations.MODELS[name]])
    return references.lacking(name, f"the source of {name}")


def _scaling(record: Record) -> Iterator[str]:
    given = record["config"]["input"]
    window = "clipped at {:g} and {:g}".format(*given["window"] or record["anatomy"]["window"])
    each = "picture" if _unit(record) == "picture" else "scan"
    percentile = f"scaled from each {each}'s 0.5th to its 99.5th percentile"
    modalities = {one["modality"] for one in record["series"]} - {"SEG"}
    windowed = modalities & {"CT"} if given["scaling"] == "auto" else modalities
    windowed = set() if given["scaling"] == "percentile" else windowed
    for name in sorted(modalities):
        scaling = window + " HU" * (name == "CT") if name in windowed else percentile
        yield f"{_MODALITIES.get(name, f'{name} intensities')} were {scaling}."
    if windowed and "meddinov3" in record["weights"]:
        yield "For meddinov3 the window was its own, -1000 to 1000 HU."


def _depth(record: Record, models: str, references: References) -> Iterator[str]:
    depth, grid = record["config"]["depth"], record["ran"]["grid"]
    yield (
        f"Each {_unit(record)} was padded to a square and divided into {grid} × {grid} patches. After every "
        f"block of the frozen {models}, each patch was described by a feature vector, its token. That is a "
        "transformer's own patch token, or a convolutional stage's feature map brought to the same grid."
    )
    yield (
        f"A bank of at most {depth['bank_tokens']:,} tokens was drawn blind to masks, and "
        f"{', and in a second analysis '.join(_SPLITS[split] for split in depth['splits'])}."
    )
    for entry in depth["scorers"]:
        name = scorer_name(entry)
        definition = _SCORES.get(entry) or references.lacking("our own", f"how {name} scores")
        yield f"The score {name} was {definition.format(**depth | {'search': _search(record)})}."
    yield "Patches that held only padding, to a square or stored in the file, were left out."
    if any(one["n_positive"] for one in record["judged"]):
        yield from _judging(record)
    else:
        yield "There was no outlined lesion to judge, so no AUROC was computed."


def _search(record: Record) -> str:
    """A small bank is searched exactly whatever the config asks for, and so is any bank on a GPU."""
    ran = record["ran"]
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
        "from a jackknife over patients. Those of a best block, and of its lead over the strongest control "
        "or another encoder, allow for that choice. Those of single blocks do not."
    )
    scored = record["ran"]["scored"]
    if taught := [words for name, words in _TAUGHT.items() if name in scored]:
        yield f"Only {listed(taught)} learned from outlines, and never from the scored patient's."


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
    if {one["visit"] for one in record["series"]} - {first, second, last}:
        yield "Where a patient had missed one of those visits, the nearest other stood in."
    epochs = counted(forecast["correction"]["epochs"], "epoch")
    epochs += "" if any(forecast["correction"]["shares"]) else ", without occlusion"
    covariates = f", given {listed(forecast['covariates'])}" if forecast["covariates"] else ""
    yield (
        f"A reduced-rank baseline and a neural correction ({epochs}) were fitted on {counts['train']} "
        f"patients to forecast the latent of visit {last}{covariates}."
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
