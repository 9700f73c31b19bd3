"""Made-up tables of a finished study, in which every difference is known to within `error`."""

import numpy as np
import pandas as pd

from lesionprobe.claims.verdicts import claims_table

COHORT = "own data, 30 patients"
NAME = {"backbone": "net", "split": "crossfit", "cohort": COHORT}


def around(name, value, error, limits=None):
    limits = limits or name
    return {name: value, f"{limits}_low": value - error, f"{limits}_high": value + error}


def series_table(modality="US", slices=1, masks=True, reason=""):
    names = [f"p{number}" for number in range(30)]
    return pd.DataFrame(
        {"patient": names, "series": names, "file": [f"{name}.png" for name in names], "modality": modality}
        | {
            "status": "ok",
            "reason": reason,
            "slices": slices,
            "labelled": masks,
            "channels": "",
            "boxed": False,
            "segments": "",
        }
        | {"lesion_voxels": 9 if masks else np.nan, "image_checksum": [f"{name}c0ffee" for name in names]}
    )


def depth_tables(aurocs, control=0.5, error=0.05, region="field", control_name="dark"):
    """`aurocs` are by block, and NaN without masks. An `error` of NaN gives no intervals."""
    values, regions = np.array(aurocs, float), ["all", region]
    masks, peak = bool(np.isfinite(values).all()), values.max()
    others = (values[1:], values[:-1]) if len(values) > 1 else (values, values)
    summary = NAME | {
        "scorer": "knn",
        "peak_block": values.argmax() + 1 if masks else np.nan,
        "peak_blocks": " ".join(str(at + 1) for at in np.flatnonzero(~(peak - values > error))) * masks,
        "control": control_name,
        "control_auroc": control,
        **around("peak", peak, error),
        **around("last", values[-1], error),
        **around("rise", others[0].max() - values[0], error),
        **around("fall", others[1].max() - values[-1], error),
        **around("auroc_range", np.ptp(values), error),
        **around("peak_minus_control", peak - control, error),
    }
    points = [("knn", block, value) for block, value in enumerate(values, 1)]
    points.append((control_name, 0, control if masks else np.nan))
    depth = pd.DataFrame(
        NAME
        | {"scorer": scorer, "block": block, "region": own, "grid": 16}
        | around("auroc", value, error, "ci")
        for scorer, block, value in points
        for own in regions
    )
    choice = {"scorer": "knn", "region": "all", "blocks": "1", "same_when_lesion_free": np.nan}
    choice |= around("regret", peak - values[0], error, "ci")
    curves = pd.DataFrame(summary | {"region": own} for own in regions)
    found = pd.DataFrame({"study": ["depth"], "quantity": "", "measured": 0} | NAME)
    return {
        "series": series_table(masks=masks),
        "depth": depth,
        "curves": curves,
        "cross_objective": curves,
        "selectors": pd.DataFrame(NAME | choice | {"selector": name} for name in ("default", "implant")),
        "recommendation": pd.DataFrame(
            NAME | choice | {"rule": name, "blocks": blocks}
            for name, blocks in [("two_thirds", "1"), *[("masks", str(summary["peak_block"]))] * masks]
        ),
        "gate1": depth.assign(block_choice="last", corrected_low=np.nan),
        "claims": claims_table(found, ["depth"]),
    }


def detector_tables(dice_by_labels=(0.5, 0.7)):
    row = {"cohort": COHORT, "region": "all", "n_dice": 30, "n_nodules": 30, "n_scans": 30, "grid": 16}
    for name in ("dice", "average_precision", "cpm", "default_lead", "dice_lead"):
        row |= around(name, 0.5, 0.1)
    row |= around("auroc", 0.9, 0.05, "ci")
    return {
        "detection": pd.DataFrame(row | {"detector": name} for name in ("default", "dark")),
        "candidates": pd.DataFrame({"rank": [1, 2]}),
        "candidate_series": series_table()[["patient", "series", "status", "reason"]],
        "label_curve": pd.DataFrame(
            {"labelled": [0, 5], "dice": dice_by_labels, "n": 20, "everyone": False}
        ).assign(
            gain=lambda curve: curve.dice.diff(),
            gain_low=lambda curve: curve.gain - 0.05,
            gain_high=lambda curve: curve.gain + 0.05,
        ),
    }
