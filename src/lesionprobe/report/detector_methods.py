"""The sentences of a methods paragraph that tell of the detector."""

from collections.abc import Iterator

from lesionprobe.report import citations
from lesionprobe.report.citations import References
from lesionprobe.report.phrases import counted, listed
from lesionprobe.report.provenance_record import FittedDetector, Record


def detector_methods(record: Record, models: str, references: References) -> Iterator[str]:
    """`models` names the backbone, with its citation."""
    fitted, detect = record["detector"], record["config"]["detect"]
    patients, noun = fitted["fitted_on"].rpartition(", ")[2], fitted["traits"]["noun"]
    if fitted["networks"]:
        yield (
            f"Small 3D U-Nets, at voxels of 1 to 4 mm, were trained on cubes from the scans of {patients}, "
            f"into which a synthetic {noun} was painted. Each patient was scored by networks that were "
            f"trained on others (at most {detect['folds']} folds)."
        )
        yield from ["They saw nothing above 300 HU."] * (record["anatomy"]["name"] == "chest")
    if fitted["probe"] or not fitted["networks"]:
        yield from _on_tokens(record, models, references)
    else:
        yield f"The frozen {models} served only to flag scans that are unlike the rest."
    if taught := fitted["labelled"]:
        yield (
            f"The real outlines of {counted(taught, 'patient')} were learnt from. Each such patient was "
            f"scored by a model that had not seen their outline (at most {detect['folds']} folds)."
        )
    else:
        yield "No real outline was learnt from."
    yield _threshold(fitted, detect["alarms"])
    yield from _judging(record)


def _on_tokens(record: Record, models: str, references: References) -> Iterator[str]:
    fitted, detect = record["detector"], record["config"]["detect"]
    blocks, head = f"block{'s' * (len(fitted['blocks']) > 1)} {listed(fitted['blocks'])}", fitted["head"]
    side, unit = fitted["side_px"], "picture" if record["ran"]["only_pictures"] else "slice"
    seen = (
        f"whole {unit}s at about {side} pixels"
        if side
        else f"{listed(fitted['views'])} planes at {detect['pixel_mm']:g} mm a pixel"
    )
    where = "In scans with gaps, the" if fitted["networks"] else "The"
    yield f"{where} detector read {blocks} of the frozen {models}, in {seen}."
    if tried := len(fitted["dice_by_features"]):
        yield f"Those were chosen among {tried} sets by the Dice of labelled patients, each left out in turn."
    if probe := fitted["probe"]:
        yield (
            f"A classifier on those features was fitted to find a synthetic {fitted['traits']['noun']} "
            f"wherever one was painted into the images of {fitted['fitted_on'].rpartition(', ')[2]}."
        )
    if probe and (probe["hidden"] or not detect["rounds"]):
        yield f"Each patient was scored by one fitted on others (at most {detect['folds']} folds)."
    elif detect["rounds"]:
        yield (
            "In self-training, a logistic regression on the features was refitted on its own surest outlines "
            "in the images whose masks it was not given, which include the judged ones."
        )
    if head["kind"]:
        kind = "a logistic regression" if head["kind"] == "linear" else "a small convolutional network"
        yield f"The segmentation head was {kind}."
    if head["refined"]:
        sam = fitted["refiner"] == "sam2"
        refiner = (
            f"SAM 2.1{references.cite([citations.SAM2])}"
            if sam
            else references.lacking("a segmenter of our own", "what your refiner does")
        )
        yield f"Its map prompted {refiner}, whose outlines were averaged by their fit to it."


def _threshold(fitted: FittedDetector, alarms: float) -> str:
    level, _, peak, _, relative = fitted["head"]["thresholds"]
    if fitted["traits"]["in_3d"] and peak:
        return (
            f"A candidate was kept above a score of {peak:.2f}, which was set without masks to give "
            f"{alarms:g} false alarm{'s' * (alarms != 1)} a scan."
        )
    text = f"The map was cut at {f'{level:.0%} of its peak' if relative else f'a score of {level:.2f}'}"
    return text + (f", and a peak below {peak:.2f} gave no outline." if peak else ".")


def _judging(record: Record) -> Iterator[str]:
    ran = record["ran"]
    measures, pictures = ran["measures"], ran["only_pictures"]
    if "dice" in measures:
        yield (
            f"Dice was computed for each of {counted(ran['dice_patients'], 'patient')} with a lesion, over "
            f"all their {'pixels' if pictures else 'voxels'}, and averaged. The detector's threshold was set "
            "without their masks, while each control got the threshold that suited it best."
        )
    if "auroc" in measures:
        yield (
            f"AUROC and average precision were computed on a {ran['grid']} × {ran['grid']} grid of every "
            f"{'picture' if pictures else 'slice'}."
        )
    if "cpm" in measures:
        yield (
            f"Free-response ROC was computed on {'pictures' if pictures else 'scans without gaps'}, with at "
            f"most {record['config']['detect']['candidates']} candidates each."
        )
    yield "Intervals are 95%, over patients." if measures else "No lesion was outlined, so it was not judged."
