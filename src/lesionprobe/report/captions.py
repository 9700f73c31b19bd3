"""What each figure shows and how to read it. A caption names only what the tables hold, and no result."""

from collections.abc import Callable

import pandas as pd

from lesionprobe.report.phrases import Tables, listed, only_pictures, used_images
from lesionprobe.scoring.scorer_names import ATTENTION, POSITION, SUPERVISED

_EMPTY = "Panels that need outlined lesions are empty, because the cohort has none."


_TITLES = {
    "fig1": "Where in the encoder lesions stand out",
    "fig2": "The papers' first gate: rarity against attention",
    "fig3": "Choosing a block without labels",
    "fig4": "What else changes with depth",
    "fig5": "Scores over the images",
    "fig6": "The encoders side by side",
    "fig7": "Editing the tokens",
    "fig8": "What the forecast uses",
    "fig9": "The detector beside its controls",
    "fig10": "The best block for each kind of lesion",
    "fig11": "Lesions lost by pruning",
    "fig12": "What the rarest patches are",
    "fig13": "What more labels give",
    "fig14": "Why the last block does worse",
}
# Those that a reader wants first. The others follow in the order of their numbers.
_FIRST = ("fig13", "fig9", "fig1", "fig6", "fig5", "fig8")


def title_of(name: str) -> str:
    return _TITLES[name.partition("_")[0]] + ", in the test patients" * name.endswith("_test")


def place_of(name: str) -> int:
    """Figures are shown in ascending order of this."""
    figure = name.partition("_")[0]
    return _FIRST.index(figure) - len(_FIRST) if figure in _FIRST else int(figure.removeprefix("fig"))


def caption(name: str, tables: Tables | None = None) -> str:
    """For a figure's name, such as `fig1_layer_ablation`. Without `tables`, it leaves out what may vary."""
    tables, figure = tables or {}, name.partition("_")[0]
    text = _CAPTIONS[figure](tables)
    return f"{text} {_EMPTY}" if _no_lesions(tables) and figure not in ("fig5", "fig8") else text


def alignment_title(series: pd.DataFrame) -> str:
    """The heading of the gallery of overlays, from `series.tsv`."""
    if _no_lesions({"series": series}):
        return "The pictures as they were read" if only_pictures(series) else "A slice of each series"
    if only_pictures(series):
        return "Alignment: each picture with its outline, if it has one"
    return "Alignment: each series' outline on its largest lesion slice"


def _no_lesions(tables: Tables) -> bool:
    return "series" in tables and not (used_images(tables["series"]).lesion_voxels > 0).any()


def _drawn(tables: Tables, table: str, column: str, value: str = "auroc") -> list[str]:
    """The names in a `column` that have a `value` to draw, in the table's order."""
    return list(tables[table].dropna(subset=value)[column].unique()) if table in tables else []


def _first_scorer(tables: Tables) -> str:
    if "depth" not in tables:
        return "the first scorer"
    return tables["depth"].query("block > 0").scorer.iloc[0]


def _unit(tables: Tables) -> str:
    return "picture" if only_pictures(tables.get("series")) else "slice"


def _depth(tables: Tables) -> str:
    text = "AUROC is the chance that a lesion's patch scores higher than a healthy one, here at each block."
    if scorers := _drawn(tables, "depth", "scorer"):
        text += " A level line is a control, which needs no encoder."
    if taught := [name for name in (SUPERVISED, POSITION) if name in scorers]:
        text += f" Of all scores only {listed(taught)} learnt from masks, which were other patients'."
    return text + " So supervised is the ceiling." * (SUPERVISED in scorers)


def _gate(tables: Tables) -> str:
    text = "ROC curves at the last block and at the block chosen without labels."
    if ATTENTION in _drawn(tables, "gate1", "scorer"):
        text += " A scorer passes Gate 1 if it beats the last block's attention."
    return text


def _heat_maps(tables: Tables) -> str:
    text = f"The scores of {_first_scorer(tables)} at several blocks"
    if _no_lesions(tables):
        return f"{text}, over {_unit(tables)}s of the cohort."
    return f"{text}, including the best, over {_unit(tables)}s with a lesion and its outline."


def _backbones(tables: Tables) -> str:
    names = list(tables["cross_objective"].backbone.unique()) if "cross_objective" in tables else []
    if len(names) == 1:
        return f"The depth curve of {names[0]}, and how it goes with flip invariance."
    return "The backbones side by side: their depth curves, and how each goes with flip invariance."


def _cause(tables: Tables) -> str:
    edits = _drawn(tables, "cause", "removed")
    text = "The test of cause. One block's tokens are edited and scored again."
    if "flip" in edits:
        text += (
            " One edit removes what a flip changes, and its controls remove as much variance in other "
            "directions. If flip invariance harmed the score, AUROC would drop further than under those."
        )
    if "implant" in edits:
        text += " Another edit removes what synthetic lesions change."
    if "shuffled" in edits:
        text += " To show what harm the test can see, it also tries shuffling half of the tokens."
    return text


def _detection(tables: Tables) -> str:
    text = "AUROC and average precision over patches"
    if _drawn(tables, "detection", "detector", "cpm"):
        text += ", and the share of lesions found, by the false alarms allowed and by their size"
    return f"{text}. No patient is scored by a model that saw their outline."


def _sweep(tables: Tables) -> str:
    kinds = _drawn(tables, "sweep", "lesions", "peak")
    text = "The best block for lesions of each size and contrast."
    if "implanted" in kinds:
        text += " Implanted blobs vary one thing at a time."
        text += " The real lesions stand beside them, in the same classes." * ("real" in kinds)
    return text


def _pruning(tables: Tables) -> str:
    policies = _drawn(tables, "pruning", "policy", "miss_rate")
    ways = {
        ATTENTION: "by each block's attention",
        "rarity": f"by the score of {_first_scorer(tables)}",
        "random": "at random",
    }
    used = [words for name, words in ways.items() if name in policies]
    return (
        f"Gate 3. Each policy keeps a share of a {_unit(tables)}'s tokens"
        f"{', ' + listed(used, 'or') if used else ''}. A lesion is lost if none of its tokens is kept, so "
        "lower is better."
    )


def _label_curve(tables: Tables) -> str:
    text = "Dice of the outlines by the number of patients whose outlines the detector learns from."
    text += " Every point is judged on the same patients."
    if len(_drawn(tables, "detection", "detector", "dice")) > 1:
        text += " The level line is the strongest control, at the threshold that suits it best."
    return text


_CAPTIONS: dict[str, Callable[[Tables], str]] = {
    "fig1": _depth,
    "fig2": _gate,
    "fig3": lambda _: (
        "The label-free selectors: each one's statistic by block, and its regret, which is the AUROC lost "
        "against the best block."
    ),
    "fig4": lambda _: (
        "AUROC against flip invariance, position accuracy and globalization, with a point for each block. "
        "Any two measures that move with depth correlate, so this cannot show a cause."
    ),
    "fig5": _heat_maps,
    "fig6": _backbones,
    "fig7": _cause,
    "fig8": lambda _: (
        "The Patient, Place, Prior audit. Above 0, the patient's own input gives the lower error. Only the "
        "complete forecast speaks for the model as a whole."
    ),
    "fig9": _detection,
    "fig10": _sweep,
    "fig11": _pruning,
    "fig12": lambda tables: (
        f"What the patches with the highest score of {_first_scorer(tables)} are. A score that is specific "
        "to lesions would have a far larger share of lesion among them than among all patches."
    ),
    "fig13": _label_curve,
    "fig14": lambda _: (
        "The test of globalization. If the last block did worse because its tokens take in the whole slice, "
        "then limiting attention, or taking off the slice's mean, would give back what an earlier block has. "
        "The other edits try other causes."
    ),
}
