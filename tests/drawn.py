"""Made-up tables for every figure, and a check of a drawn figure's text."""

from itertools import combinations, product
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.text import Text

from lesionprobe.claims.verdicts import paper_points
from lesionprobe.figures.comparison_figure import plot_comparison
from lesionprobe.figures.depth_figure import plot_depth
from lesionprobe.figures.detection_figure import plot_detection
from lesionprobe.figures.forecast_figure import plot_contrasts
from lesionprobe.figures.gate_figure import plot_gate
from lesionprobe.figures.heat_maps import plot_heat_maps
from lesionprobe.figures.label_curve_figure import plot_label_curve
from lesionprobe.figures.mechanism_figures import (
    plot_cause,
    plot_cross_objective,
    plot_globalization,
    plot_mechanism,
)
from lesionprobe.figures.page import Page
from lesionprobe.figures.paper_figures import plot_paper_depth, plot_paper_objectives
from lesionprobe.figures.selector_figure import plot_selectors
from lesionprobe.figures.sweep_figure import plot_sweep
from lesionprobe.figures.token_figures import plot_pruning, plot_rarest

BLOCKS = range(1, 13)
REGIONS = ["all", "body", "lung"]
SCORERS = ["knn", "residual", "MyScorer", "attention", "implant", "supervised", "knn_mirrored_masks"]
CONTROLS = ["lung_fraction", "blob", "pixel_knn", "random", "centre", "position", "bright", "dark"]
DETECTORS = [
    "default",
    "knn",
    "blob",
    "hessian",
    "lung_fraction",
    "pixels",
    "untrained",
]
SELECTORS = ["default", "tail_gap", "kurtosis", "bimodality", "effective_rank", "implant", "block_1", "last"]
PATIENTS = ["=LIDC-IDRI-0001", "$a_1$ <b>", "007", "1.3.6.1.4.1.14519.5.2.1.6279.6001.2988061372886334"]


def table(values, **keys):
    """A row for each combination of the keys. Each value is between 0.5 and 0.95, and no two are equal."""
    rows = pd.DataFrame(product(*keys.values()), columns=list(keys))
    random = np.random.default_rng(len(rows))
    curve = rows.groupby([key for key in keys if key != "block"]).ngroup()
    for name in values:
        level = random.uniform(0.65, 0.9, len(rows))[curve] - 0.01 * rows.get("block", 0)
        rows[name] = level + random.uniform(0, 0.03, len(rows))
        rows[f"{name}_low"], rows[f"{name}_high"] = rows[name] - 0.06, rows[name] + 0.05
    interval = {"ci_low": rows[f"{values[0]}_low"], "ci_high": rows[f"{values[0]}_high"]}
    return rows.assign(**interval, split="crossfit", cohort="made up, 256 patients")


def depth_table(backbones):
    models = table(["auroc"], backbone=backbones, scorer=SCORERS, region=REGIONS, block=BLOCKS)
    controls = table(["auroc"], backbone=["none"], scorer=CONTROLS, region=REGIONS, block=[0])
    controls.loc[controls.scorer == "dark", "auroc"] = 0.1
    return pd.concat([models, controls], ignore_index=True).assign(grid=16, n_seeds=3, sd=0.01)


def figures(backbones, studies=("chest", "breast")):
    """By name, the function that draws a figure and its arguments before `outputs`."""
    depth, of = depth_table(backbones), {"backbone": backbones}
    choices, rates = ["last", "label_free"], np.linspace(0, 1, 11)
    roc = table(["auroc"], **of, region=["all", "lung"], block_choice=choices, scorer=SCORERS[:4], x=rates)
    roc = roc.assign(block=12, false_positive_rate=roc.x, true_positive_rate=roc.x ** (1 - roc.auroc))
    values = table(["value"], **of, scorer=["knn"], selector=SELECTORS[:6], block=BLOCKS)
    selectors = table(["regret", "regret_max"], **of, scorer=["knn"], region=REGIONS, selector=SELECTORS)
    measures = ["flip_invariance", "flip_invariance_centred", "position_accuracy", "globalization"]
    pixels = table(["position_accuracy"], backbone=["none"], block=[0])
    mechanism = pd.concat([table(measures, **of, block=BLOCKS), pixels]).drop(columns=["ci_low", "ci_high"])
    coupling = table(["rho", "partial_rho"], **of, scorer=["knn"], region=REGIONS, measure=measures[:1])
    edits = [(["none", "shuffled"], [0]), (["flip", "leading", "random", "implant"], [2, 8, 32])]
    changes = ["change", "auroc", "flip_invariance_centred"]
    cause = pd.concat(table(changes, **of, region=REGIONS, removed=how, components=n) for how, n in edits)
    undone = table(["change"], **of, region=REGIONS, edit=["none", "local_attention", "without_slice_mean"])
    sizes = ["any", "under 1", "1 to 2", "2 to 4", "4 or more"]
    contrasts = ["any", "under 0.15", "0.15 to 0.3", "0.3 or more"]
    sweep = table(["rise", "peak"], **of, lesions=["real", "implanted"], size=sizes, contrast=contrasts)
    sweep = sweep.assign(scorer="knn", region="lung", peak_block=sweep.index % 12 + 1, peak_blocks="2 3")
    policies = ["attention", "rarity", "attention_floor", "random"]
    pruning = table(["miss_rate"], **of, kept=[0.1, 0.25, 0.5], policy=policies, block=BLOCKS)
    kinds = ["lesion", "outline", "outside", "edge", "border", "tissue"]
    rarest = table(["share"], **of, block=BLOCKS, kind=kinds).assign(scorer="knn", share_of_all=1 / 6)
    rarest["share"] /= rarest.groupby(["backbone", "block"]).share.transform("sum")
    audit = table(
        ["estimate"],
        model=["correction", "baseline", "complete"],
        region=["core", "bed", "ring", "outside", "grid"][: 1 + len(backbones)],
        contrast=["patient", "place", "joint", "interaction", "prior", "anchor"],
    ).assign(n=120, partition="validation", encoder=backbones[-1])
    everyone = [*DETECTORS, "centre", "bright", "dark", "position"]
    detection = table(["auroc", "average_precision", "cpm", "dice"], detector=everyone, region=REGIONS)
    froc = table(["sensitivity"], detector=DETECTORS, false_positives=2.0 ** np.arange(-3, 4))
    classes = ["3 to 6 mm", "6 to 10 mm", "10 mm or more", "30 mm or more"]
    by_size = table(["sensitivity"], detector=DETECTORS, size=classes, false_positives=[1, 4])
    taught = table(["dice"], labelled=[0, 1, 5, 20, 256], draw=range(3))
    summary = table(["control_auroc"], study=studies, **of, scorer=["knn"], region=REGIONS)
    outline = np.hypot(*np.mgrid[-16:16, -10:22]) < 5
    examples = [(patient, np.tile(np.linspace(0, 1, 32), (32, 1)), outline) for patient in PATIENTS]
    maps = {block: block + np.arange(4 * 64.0).reshape(4, 64) for block in BLOCKS}
    return {
        "fig1": (plot_depth, depth),
        "fig2": (plot_gate, roc),
        "fig3": (plot_selectors, values, selectors),
        "fig4": (plot_mechanism, mechanism, depth),
        "fig5": (
            lambda *given, settings: plot_heat_maps(*given, "knn", 10, settings),
            examples,
            maps,
            backbones[-1],
            "made up",
        ),
        "fig6": (plot_cross_objective, coupling.assign(objective="self-distillation"), mechanism, depth),
        "fig7": (plot_cause, cause.assign(block=2)),
        "fig8": (plot_contrasts, audit),
        "fig9": (
            plot_detection,
            detection.assign(n_nodules=400, n_scans=256),
            froc,
            by_size.assign(n_nodules=100),
        ),
        "fig10": (plot_sweep, sweep),
        "fig11": (plot_pruning, pruning.assign(size="small", n=40)),
        "fig12": (plot_rarest, rarest),
        "fig14": (plot_globalization, undone.assign(block=np.where(undone.edit == "none", 2, 12))),
        "paper1": (plot_paper_depth, depth, paper_points()),
        "paper6": (plot_paper_objectives, depth, coupling, paper_points()),
        "fig13": (plot_label_curve, taught.assign(everyone=taught.labelled == 256), detection),
        "comparison": (
            plot_comparison,
            summary.assign(control="lung_fraction", default_blocks="3 4"),
            dict.fromkeys(studies, depth),
        ),
    }


def draw(figure, outputs, settings):
    """Draws one of `figures` into `outputs`, one of pixels first. Returns the page, and its texts' boxes."""
    plot, *tables = figure
    seen, text_draw = {}, Text.draw

    def spy(text, renderer):
        text_draw(text, renderer)
        if text.get_visible() and text.get_text().strip() and text not in seen:
            seen[text] = text.get_window_extent(renderer).frozen()

    with (
        mock.patch.object(Text, "draw", spy),
        mock.patch.object(Page, "save", autospec=True, side_effect=Page.save) as save,
    ):
        plot(*tables, outputs, settings=settings)
    return save.call_args.args[0], seen


def illegible(page, texts, least_pt=6):
    """Each text that is too small, is cut off, or lies on another text or on another's panel."""
    found = [f"small: {text.get_text()}" for text in texts if text.get_fontsize() < least_pt]
    for text, box in texts.items():
        if (box.min < 0).any() or (box.max > page.bbox.max).any():
            found.append(f"cut off: {text.get_text()}")
        if any(
            box.overlaps(axes.bbox) for axes in page.axes if axes.get_frame_on() and text not in axes.texts
        ):
            found.append(f"on a panel: {text.get_text()}")
    for (one, box), (other, other_box) in combinations(texts.items(), 2):
        if box.overlaps(other_box):
            found.append(f"overlap: {one.get_text()} | {other.get_text()}")
    return found
