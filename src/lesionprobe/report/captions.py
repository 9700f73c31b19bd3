"""What each figure shows, and how to read it."""

_CAPTIONS = {
    "fig1": (
        "Patch AUROC of each scorer by block. Horizontal lines are scorers without a model. A curve that "
        "stays near one of them, or near its own with mirrored masks, finds anatomy and not lesions. The "
        "scorer supervised and the control position learn from other patients' masks. A control far below "
        "chance is off the scale."
    ),
    "fig2": (
        "ROC curves of Gate 1, at the last block and at the block chosen without labels. A scorer passes if "
        "it beats the last block's attention."
    ),
    "fig3": (
        "The label-free selectors: each one's statistic by block, and its regret, which is the AUROC lost "
        "against the best block."
    ),
    "fig4": (
        "AUROC against flip invariance, position accuracy and globalization, with a point for each block. "
        "Any two measures that move with depth correlate, so this shows no cause."
    ),
    "fig5": "The first scorer's scores by block, over slices with a lesion and its outline.",
    "fig6": "The backbones side by side: their depth curves, and how each goes with flip invariance.",
    "fig7": (
        "The test of cause. An early block is made more flip-invariant and scored again, beside controls "
        "that remove as much variance in other directions. If invariance caused the fall, AUROC would drop "
        "further than under the controls. Two positive controls show what harm the test can see."
    ),
    "fig8": (
        "The Patient, Place, Prior audit. Above 0, the patient's own input gives the lower error. Only the "
        "complete forecast speaks for the model as a whole."
    ),
    "fig9": (
        "The detector beside its controls: patch AUROC and average precision, the FROC curve, and "
        "sensitivity by lesion size. No patient is scored by a probe that saw their outline."
    ),
    "fig10": (
        "The best block for lesions of each size and contrast. Implanted blobs vary one thing at a time. If "
        "the real lesions follow them, size or contrast explains where lesions live."
    ),
    "fig11": (
        "Gate 3. Each policy keeps a share of a slice's tokens, by that block's attention or by the first "
        "scorer's score. A lesion is lost if none of its tokens is kept, so lower is better."
    ),
    "fig12": (
        "What the rarest tokens are. A score that is specific to lesions has a far larger share of lesion "
        "among them than among all patches."
    ),
    "fig13": (
        "Dice of the outlines by the number of patients whose outlines the detector learns from. Where the "
        "line still rises, more outlining will pay. The controls get the threshold that suits them best."
    ),
}


def caption(name: str) -> str:
    """For a figure's name, such as `fig1_layer_ablation`."""
    return _CAPTIONS[name.partition("_")[0]]
