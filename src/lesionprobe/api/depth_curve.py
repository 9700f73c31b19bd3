"""The depth study on arrays in memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from lesionprobe.anatomy.choice import AUTO, choose_anatomy
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.api.settings import COMPUTE, config_of, window_of
from lesionprobe.base.cohort_label import cohort_label
from lesionprobe.base.errors import InputError
from lesionprobe.base.given import as_items
from lesionprobe.encoders.catalog import NO_BACKBONE
from lesionprobe.encoders.running.batches import encode_all
from lesionprobe.encoders.running.loading import load_encoder
from lesionprobe.evaluation.auroc_table import auroc_tables
from lesionprobe.evaluation.depth.notes import notes_table
from lesionprobe.evaluation.depth.plan import plan_slices
from lesionprobe.evaluation.depth.study import Study
from lesionprobe.evaluation.patch_masks import patch_masks
from lesionprobe.evaluation.supervised import score_position, score_supervised
from lesionprobe.evaluation.truth import Labels
from lesionprobe.files.shards import Shards
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.pictures import Scaling, picture
from lesionprobe.ingest.arrays import MASK_KEYS, hold_cohort
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import makers_of, score_blocks, score_controls
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.described import unpadded
from lesionprobe.scoring.model_free import describe
from lesionprobe.scoring.scorer_names import ATTENTION, DEFAULT_SCORERS

_SECTIONS = {
    "input": ("size", "grid", "scaling", "window"),
    "compute": COMPUTE,
    "depth": (
        *("splits", "holdout_share", "pool_slices", "bank_tokens", "lesion_slices", "k", "rank", "search"),
        *("scorer_folds", "min_overlap", "regions", "beyond_pool"),
    ),
    "cohort": ("modality", "channel", "accept", *MASK_KEYS),
}


def depth_curve(
    pictures: Iterable[ArrayLike],
    masks: Iterable[ArrayLike | None],
    patients: Iterable[object],
    backbone: Any = "dinov2-small",
    scorers: Iterable[object] | Mapping[str, object] = DEFAULT_SCORERS,
    *,
    anatomy: Any = AUTO,
    pixel_mm: float | None = None,
    names: Iterable[object] | None = None,
    seeds: Sequence[int] | int = (0,),
    **settings: Any,
) -> pd.DataFrame:
    """How well each scorer finds the lesions at each block of an encoder, as a frame like `auroc.tsv`.

    The controls without a model are the rows of the backbone "none". The `implant` scorer is left to the
    workflow. `attrs["notes"]` of the frame says what else was left out or done otherwise.

    Args:
        pictures: upright arrays or tensors (rows, columns), with any 1 or 3 channels first or last, or paths.
            Floats from 0 to 1 are taken as they are. Other values are scaled as the workflow would.
        masks: one for each picture, read as its file would be. None means unlabelled.
        patients: one name for each picture. No picture is scored against its own patient's.
        backbone: anything that `load_encoder` takes.
        scorers: built-in names, classes, instances or `my_module:name`. A mapping gives them its names.
        anatomy: as `cohort.anatomy`, or a class or an instance.
        pixel_mm: the width of a pixel, for an anatomy that measures in millimetres. Without it, such an
            anatomy takes its lengths in pixels, and a note says so.
        names: random draws go by them. With a sheet's `image` column, they are the workflow's draws.
        settings: keys of the config without their section, such as `size`, `k`, `window` or `accept`.

    Example::

        table = depth_curve(pictures, masks, patients, backbone="resnet18", scorers=["knn", MyScorer])
        table.pivot(index="block", columns="scorer", values="auroc")
    """
    wanted: Any = seeds if isinstance(seeds, Iterable) and getattr(seeds, "ndim", True) else [seeds]
    config = config_of("depth_curve", _SECTIONS, settings, seeds=wanted)
    patients = as_items(patients, "patients")  # None would make each picture another patient's.
    depth, given = config["depth"], config["input"]
    if "holdout_share" in settings and "holdout" not in depth["splits"]:
        raise InputError("holdout_share is used only with splits=['holdout'].")
    cohort = hold_cohort(
        pictures, masks, patients, names, cohort=config["cohort"], pixel_mm=pixel_mm, as_saved=False
    )
    k, rank, search = depth["k"], depth["rank"], Search(depth["search"], config["compute"]["device"])
    chosen = scorers if isinstance(scorers, Iterable) and not isinstance(scorers, str) else [scorers]
    chosen = chosen if isinstance(chosen, Mapping) else list(chosen)
    if not makers_of(chosen, k, rank, search):  # A faulty one shows before any embedding.
        raise InputError("Give at least one scorer.")
    notes = cohort.notes
    if anatomy == AUTO:
        choice = choose_anatomy(AUTO, map(Image, cohort.images.values()))
        anatomy, notes = choice.name, [*notes, choice.why]
    anatomy = load_anatomy(anatomy)
    if pixel_mm is None:
        notes.append("No pixel_mm was given, so any length that the anatomy uses is taken in pixels.")
    compute = {key: config["compute"][key] for key in COMPUTE}
    encoder = load_encoder(backbone, size=given["size"], grid=given["grid"], **compute)

    scaling = own_scaling = load_scaling(anatomy, method=given["scaling"], window=given["window"])
    if given["scaling"] == AUTO and cohort.share_a_scale():
        scaling = own_scaling = Scaling("window", (0, 1))
    elif encoder.backbone.window:
        own_scaling = Scaling(given["scaling"], window_of(encoder.backbone, config))
    every = cohort.checked(scaling, config["cohort"]["accept"])
    if not every.lesion_voxels.sum():
        raise InputError("No mask holds a lesion, so there is no AUROC to compute.")
    plan = plan_slices(every, depth, config["seeds"])
    sampled, stores = plan["sampled"], (set(cohort.labelled), cohort.images, cohort.masks)
    arrays, attrs = describe(cohort.sources(sampled), encoder.grid, scaling, anatomy)
    plain = Shards.held(sampled, arrays, **attrs)
    arrays = patch_masks(sampled, *stores, encoder.grid, depth["min_overlap"], 1, scaling)
    labels = Labels(Shards.held(sampled, arrays), plain, depth["regions"])
    squares = (
        picture(*one, encoder.size, own_scaling, encoder.takes_colour) for one in cohort.sources(sampled)
    )
    found, attention = encode_all(encoder, squares, len(sampled))
    arrays = {"tokens": found} | ({} if attention is None else {ATTENTION: attention})
    tokens = Shards.held(sampled, arrays, widths=list(encoder.widths))

    parts: dict[str, list[pd.DataFrame]] = {encoder.backbone.name: [], NO_BACKBONE: []}
    for split in depth["splits"]:
        draws = [plan[f"{split}-{seed}.evaluation"] for seed in config["seeds"]]
        truths, model, controls = labels.of_seeds(draws), [], []
        teaching, listed = labels.of(plan[f"{split}.teaching"]), plan[f"{split}-{config['seeds'][0]}.bank"]
        taught = zip(score_supervised(tokens, teaching, draws), score_position(teaching, draws), strict=True)
        for seed, slices, (ceiling, position) in zip(config["seeds"], draws, taught, strict=True):
            bank = Bank.draw(listed, encoder.grid, depth["bank_tokens"], seed, unpadded(plain, listed))
            folds, wanted = depth["scorer_folds"], unpadded(plain, slices)
            model.append(score_blocks(tokens, bank, slices, k, rank, search, chosen, folds, wanted=wanted))
            controls.append(score_controls(plain, bank, slices, k, seed, search))
            model[-1].take(ceiling)
            controls[-1].take(position)
        studies = [Study(config["seeds"], scores, truths) for scores in (model, controls)]
        for source, study in zip(parts, studies, strict=True):
            parts[source].append(auroc_tables(study, studies[1])[0].assign(backbone=source, split=split))
            notes += notes_table(study, labels).note.tolist()
    table = pd.concat([part for own in parts.values() for part in own], ignore_index=True)
    table = table[["backbone", "split", *table.columns[:-2]]].assign(cohort=cohort_label(every.patient))
    table.attrs["notes"] = list(dict.fromkeys(notes))
    return table
