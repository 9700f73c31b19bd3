"""Fit a detector on unlabelled scans. The blocks, too, are chosen on implants alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sklearn.metrics import average_precision_score

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log, progress
from lesionprobe.detection.crossfit import fit_by_block, fit_folds
from lesionprobe.detection.features import LungEncoder
from lesionprobe.detection.lessons import Lesson, encode_lessons, image_lessons
from lesionprobe.detection.probe import Probe, fit_probe
from lesionprobe.detection.settings import FitSettings
from lesionprobe.imaging.images import Image
from lesionprobe.scoring.sampling import assign_folds

_CHOICE_PLANES = 96


@dataclass(frozen=True)
class Fit:
    """`final` has seen every fitting patient, and `held_out[fold_of[patient]]` has not seen that one.

    `precision` is each block's average precision on held-out implants. It is empty if blocks were given.
    `modalities` are those of the fitting images.
    """

    blocks: list[int]
    precision: list[float]
    final: Probe
    held_out: list[Probe]
    fold_of: dict[str, int]
    modalities: Sequence[str] = ("CT",)


def fit_detector(images: Sequence[Image], encoder: LungEncoder, settings: FitSettings) -> Fit:
    """`images` are of different patients, and none is refused by the anatomy of `settings`."""
    lessons = list(_lessons(images, settings, encoder))
    patients = {lesson.patient for lesson in lessons if lesson.labels.any()}
    if len(patients) < 2:
        wanted = "axial chest CT" if settings.anatomy == "chest" else "images that take synthetic lesions,"
        raise InputError(
            f"The detector needs {wanted} of at least two patients, and this cohort has {len(patients)}. "
            f"Its anatomy is {settings.anatomy}, which cohort.anatomy can change."
        )
    precision = [] if settings.blocks else _precision_by_block(lessons, encoder, settings.seed)
    blocks = sorted(settings.blocks) or around_best(precision)
    if blocks[-1] > encoder.depth:
        raise InputError(f"config: detect.blocks: the backbone has only {encoder.depth} blocks.")
    log.info("blocks %s; precision on held-out implants %s", blocks, [round(one, 3) for one in precision])
    examples = encode_lessons(progress(lessons, "embedding implants"), encoder, blocks)
    fold_of = assign_folds(patients, min(settings.folds, len(patients)))
    final = fit_probe(*examples[:2], examples.rows_of(patients), settings.probe, settings.seed)
    held_out = fit_folds(examples, fold_of, settings.probe, settings.seed)
    modalities = sorted({image.modality for image in images if image.patient in patients})
    return Fit(blocks, precision, final, held_out, fold_of, modalities)


def around_best(precision: Sequence[float]) -> list[int]:
    """The best block and those two before and after it, counted from 1."""
    best = 1 + max(range(len(precision)), key=precision.__getitem__)
    return [block for block in (best - 2, best, best + 2) if 1 <= block <= len(precision)]


def _lessons(images: Sequence[Image], settings: FitSettings, encoder: LungEncoder) -> Iterator[Lesson]:
    for image in progress(images, "implanting"):
        count = -(-settings.planes // len(images))
        yield from image_lessons(image, count, settings, encoder.patch, not encoder.leaves_patches_out)


def _precision_by_block(lessons: Iterable[Lesson], encoder: LungEncoder, seed: int) -> list[float]:
    """Of linear probes, each on the half of the patients that it has not seen."""
    axial = [lesson for lesson in lessons if lesson.view == "axial" and lesson.labels.any()]
    axial = axial[:: -(-len(axial) // _CHOICE_PLANES)]
    examples = encode_lessons(progress(axial, "choosing blocks"), encoder, range(1, encoder.depth + 1))
    labels = examples.labels.any(dim=1, keepdim=True)
    logits = fit_by_block(examples._replace(labels=labels), seed).logits
    return [float(average_precision_score(labels, column)) for column in logits.T]
