"""A methods paragraph and its references, written from a study's provenance alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.base.cohort_label import PLANTED_PREFIX, SEMI_SYNTHETIC, SYNTHETIC, collection_of
from lesionprobe.base.plugins import is_reference
from lesionprobe.report import citations
from lesionprobe.report.provenance import Record
from lesionprobe.scoring.scorer_names import DEFAULT_SCORERS, scorer_name

_SPLITS = {
    "crossfit": "each patient was scored against the other patients' tokens",
    "holdout": "bank and evaluation patients were kept apart",
}

_OWN = "our own [describe it]"
_SCORES = {
    "knn": "a token's mean distance to the {k} nearest bank tokens, by {search} search",
    "residual": "the length of a token outside the bank's {rank} leading principal components",
    "residual_centred": "the length of a centred token outside the bank's {rank} principal components",
    "projection_energy": "the length of a token in 8 principal components of the sparsest 5% of the bank",
}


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
    models = _and(_model(name, checksum, references) for name, checksum in record["weights"].items())
    describe = {"depth": _depth, "detect": _detect}.get(record["study"], _forecast)
    paragraph = " ".join([data, *_anatomy(record), *describe(record, models), _software(record)])
    lines = [f"[{number}] {text}" for number, text in enumerate(references.listed, 1)]
    return "\n".join([paragraph, "", *lines]).strip() + "\n"


def _and(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def _data(record: Record, references: _References) -> str:
    patients, collection = len({one["patient"] for one in record["series"]}), record["collection"]
    if collection == SYNTHETIC:
        return f"The data were synthetic: {patients} phantom patients."
    if collection == SEMI_SYNTHETIC:
        collection = collection_of(one["patient"].removeprefix(PLANTED_PREFIX) for one in record["series"])
    if record["archive_terms"]:
        cited = references.cite(re.findall(r"^Cite: (.*)", record["archive_terms"], re.M))
        archive = references.cite([citations.ARCHIVE])
        return f"We studied {patients} patients{cited} from the Imaging Data Commons{archive}."
    sources = (
        name + (references.cite(citations.COLLECTIONS.get(name, [])) or " [describe and cite the source]")
        for name in collection.split(" and ")
    )
    return f"We studied {patients} patients from {_and(sources)}."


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
    window = "clipped at {:g} and {:g}".format(*given["window"])
    percentile = "scaled from each series' 0.5th to its 99.5th percentile"
    modalities = {one["modality"] for one in record["series"]} - {"SEG"}
    windowed = modalities & {"CT"} if given["scaling"] == "auto" else modalities
    windowed = set() if given["scaling"] == "percentile" else windowed
    for names, scaling in ((windowed, window), (modalities - windowed, percentile)):
        if names:
            yield f"{_and(sorted(names))} intensities were {scaling}."
    if "meddinov3" in record["weights"]:
        yield "For meddinov3 the window was its own, -1000 to 1000 HU."
    yield (
        f"Slices were resized to {given['size']} pixels for the largest patch size, and patch tokens were "
        f"taken after every block of the frozen {models}."
    )
    yield (
        f"A bank of at most {depth['bank_tokens']:,} tokens was drawn blind to masks, and "
        f"{', and in a second analysis '.join(_SPLITS[split] for split in depth['splits'])}."
    )
    for entry in depth.get("scorers", DEFAULT_SCORERS):
        yield f"The score {scorer_name(entry)} was {_SCORES.get(entry, _OWN).format(**depth)}."
    part = f"more than {100 * depth['min_overlap']:g}%" if depth["min_overlap"] else "any part"
    outlines = f"{depth['min_readers']} or more outlines" if depth["min_readers"] > 1 else "an outline"
    yield f"A patch was positive if {part} of it lay within {outlines}."
    yield "Patches that held only the padding of a picture to a square were left out throughout."
    judged = ", and in the second analysis over ".join(
        "{n_positive:,} positive and {n_negative:,} negative patches of {n_patients} patients".format(**one)
        for one in sorted(record["judged"], key=lambda one: depth["splits"].index(one["split"]))
    )
    yield (
        f"AUROC was computed over {judged}, from slices with a lesion and at most as many without, beside "
        "scorers without a model, with 95% jackknife intervals over patients, which allow for the choice of "
        "the best block and of the strongest control."
    )
    yield (
        "Only the scorer supervised, a linear discriminant on each block's tokens, and the control position, "
        "a mean mask, learned from outlines, and never from those of the patient whom they scored."
    )


def _detect(record: Record, models: str) -> Iterator[str]:
    detect = record["config"]["detect"]
    fitted = record.get("detector", {"traits": asdict(Chest.traits), "views": detect["views"]})
    chosen = fitted.get("blocks", detect["blocks"])
    blocks = f"blocks {_and(chosen)}" if chosen else "blocks chosen on held-out implants"
    traits = fitted["traits"]
    seen = (
        f"whole slices at about {traits['canvas_px']} pixels"
        if traits["canvas_px"]
        else f"{_and(fitted['views'])} planes at {detect['pixel_mm']:g} mm a pixel"
    )
    yield (
        f"A probe on the frozen {models} was fitted to find a synthetic {traits['noun']} wherever one was "
        f"implanted in the scans of {fitted.get('fitted_on', 'the cohort')}, in {seen}. It read {blocks}, "
        "and no real outline entered that fit."
    )
    if fitted.get("probe", {}).get("hidden") or not detect.get("rounds"):
        yield f"Each patient was scored by such a probe fitted on others (at most {detect['folds']} folds)."
    else:
        yield (
            f"In {detect['rounds']} rounds of self-training, a linear probe was fitted on the surest "
            "outlines that the previous one drew in the cohort's own images. A small convolutional decoder "
            "was then fitted on the last of them."
        )
    if fitted.get("networks"):
        yield (
            "In scans without gaps, its scores were joined with those of small 3D convolutional networks, "
            "which were trained on synthetic lesions in the same folds."
        )
    if taught := fitted.get("labelled"):
        yield (
            f"The real outlines of {taught} patients were learnt from too. Each of those patients was "
            f"outlined by a decoder that had not seen their outline (at most {detect['folds']} folds)."
        )
    yield (
        "Dice was computed for each patient over all their voxels, at a threshold that the detector set "
        "without their masks."
    )
    yield (
        "Where there were outlines, AUROC and average precision were computed on a 16 × 16 grid of every "
        f"slice, and FROC on scans without gaps with at most {detect['candidates']} candidates each, with "
        "95% intervals over patients."
    )


def _forecast(record: Record, models: str) -> Iterator[str]:
    forecast = record["config"]["forecast"]
    (first, second, last), crop, audit = forecast["visits"], forecast["crop"], forecast["audit"]
    counts = Counter({one["patient"]: one["partition"] for one in record["series"]}.values())
    audited = "test" if record["study"] == "forecast_test" else "validation"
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
        f"Visits {second} and {last} were registered rigidly to {first}, cropped to {crop['crop_voxels']}³ "
        f"voxels of {crop['spacing_mm']:g} mm around the first lesion, and encoded by {block} of the frozen "
        f"{models}."
    )
    covariates = f", given {_and(forecast['covariates'])}" if forecast["covariates"] else ""
    yield (
        f"A reduced-rank baseline and a neural correction ({forecast['correction']['epochs']} epochs) were "
        f"fitted on {counts['train']} patients to forecast the latent of {last}{covariates}."
    )
    source = (
        "Student's t on each patient's influence as recipient and as donor"
        if audit["interval"] == "donors"
        else f"{audit['resamples']:,} bootstrap resamples of patients as recipients"
    )
    yield (
        f"The Patient, Place, Prior audit ran on {counts[audited]} {audited} patients with "
        f"{audit['permutations']} donor permutations; 95% intervals come from {source}."
    )


def _software(record: Record) -> str:
    packages, seeds = record["packages"], record["seeds"]
    precision, hardware, torch = (
        _and(sorted({one[key] for one in record["compute"] if key in one}))
        for key in ("precision", "hardware", "torch")
    )
    return (
        f"We used lesionprobe {packages['lesionprobe']} with seed{'s' * (len(seeds) > 1)} {_and(seeds)}. "
        f"Encoders ran in {precision} on {hardware}, with PyTorch {torch}."
    )
