"""What to do next, chosen from the results. Each step names a target or a setting that exists."""

from collections.abc import Iterator

import pandas as pd

from lesionprobe.report.depth_findings import by_backbone, default_blocks, first_curve
from lesionprobe.report.phrases import (
    BEATS,
    IS_BELOW,
    Tables,
    counted,
    estimate,
    listed,
    relation,
    used_images,
)

_CHANGES = ["rise_low", "fall_low", "auroc_range_low"]


def next_steps(tables: Tables, explorer: bool) -> Iterator[str]:
    """Commands and settings stand between backticks. `explorer` says that the study has one already."""
    backbones = by_backbone(tables)
    if not backbones and "detection" not in tables:
        return
    if "series" in tables and not (used_images(tables["series"]).lesion_voxels > 0).any():
        yield (
            "No image has an outlined lesion. To get an AUROC, add masks to the cohort, check them with "
            "`lesionprobe run ingest`, and run again."
        )
    if not explorer:
        yield "To see each image's scores in a browser, run `lesionprobe run explorer`."
    if backbones:
        yield _heat_maps(backbones)
        yield from _after_depth(backbones, "candidate_series" in tables)
    if "candidate_series" in tables:
        yield from _after_detection(tables)


def _heat_maps(backbones: dict[str, Tables]) -> str:
    if not any(map(default_blocks, backbones.values())):
        return "To save scores as images, run `lesionprobe run heat_maps`."
    step = "To save the label-free block's scores as images, run `lesionprobe run heat_maps`."
    # One setting serves all backbones, and a block that one of them lacks is refused.
    depth = min(own["depth"].block.max() if "depth" in own else 0 for own in backbones.values())
    for name, own in backbones.items():
        best = first_curve(own).peak_block
        if best <= depth and f"{best:.0f}" not in default_blocks(own):
            return f"{step} For the best block of {name}, first set `heat_maps: {{blocks: [{best:.0f}]}}`."
    return step


def _after_depth(backbones: dict[str, Tables], detected: bool) -> Iterator[str]:
    curves = pd.DataFrame(map(first_curve, backbones.values())).dropna(subset="peak")
    relations = {relation(row, "peak_minus_control") for _, row in curves.iterrows()}
    # A backbone of one block has a range of 0, and nothing to tell apart.
    if (curves.auroc_range > 0).any() and not (curves.filter(_CHANGES) > 0).any(axis=None):
        yield "To tell the blocks apart, add patients with outlined lesions: the intervals are over patients."
    if detected:
        return
    if curves.empty:
        yield "To get outlines, run `lesionprobe run outline`. An unknown organ needs one box or mask."
        return
    step = "run `lesionprobe run detect`, which fits a detector and judges it."
    if BEATS in relations:
        yield f"To turn the tokens into outlines, {step}"
    else:
        state = "is below" if relations == {IS_BELOW} else "is not shown to beat"
        yield f"Over all patches, the first scorer {state} the strongest control. To go further, {step}"
    if any(_masks_help(own) for own in backbones.values()):
        yield (
            "The probe that learns from masks beats the strongest control. To let the detector learn from "
            "yours, set `detect: {labelled: all}`, or a number of patients in place of `all`."
        )


def _masks_help(tables: Tables) -> bool:
    if "curves" not in tables:
        return False
    rows = tables["curves"].query("scorer == 'supervised' & region == 'all'")
    return bool((rows.peak_minus_control_low > 0).any())


def _after_detection(tables: Tables) -> Iterator[str]:
    if "detection" not in tables and (used_images(tables["series"]).lesion_voxels > 0).any():
        yield "To judge the outlines against your masks, add `detect` to `studies`."
    taught = len(tables.get("taught", ()))
    if len(curve := tables.get("label_curve", pd.DataFrame())):
        yield from _more_labels(curve.drop_duplicates(["labelled", "everyone"]), taught)
    if len(suggested := tables.get("suggested", pd.DataFrame())) and "series" in tables:
        images = used_images(tables["series"])
        if len(lacking := suggested.patient[~suggested.patient.isin(images.patient[images.labelled])]):
            names = listed(lacking).replace("`", "'")  # Backticks mark commands here.
            yield f"The outlines of {names} are the most doubtful. Correct them in `labels/`, and run again."


def _more_labels(points: pd.DataFrame, taught: int) -> Iterator[str]:
    """Only a gain whose interval lies above 0 is advice."""
    further = points[points.labelled > taught].dropna(subset="gain")
    if len(better := further[further.gain_low > 0]):
        last = better.iloc[-1]
        # A number may draw only patients with a mask file, and everyone includes the healthy.
        yield (
            f"With {last.labelled} outlined patients, Dice gains {estimate(last, 'gain')} over the label "
            f"curve's point before, on {counted(last.n, 'patient')}. To learn from them, set "
            f"`detect: {{labelled: {'all' if last.everyone else last.labelled}}}`."
        )
    elif len(further):
        patients = counted(further.n.iloc[0], "patient")
        yield f"On {patients}, the label curve cannot tell whether more outlines would pay."
