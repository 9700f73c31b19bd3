"""The citations that the public data and the models ask for."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

_DINOV2 = (
    "Oquab M et al. DINOv2: Learning Robust Visual Features without Supervision. 2023. arXiv:2304.07193."
)

SAM2 = "Ravi N et al. SAM 2: Segment Anything in Images and Videos. 2024. arXiv:2408.00714."

_RESNET = (
    "He K et al. Deep Residual Learning for Image Recognition. 2015. arXiv:1512.03385. Weights: Wightman R "
    "et al. ResNet strikes back: An improved training procedure in timm. 2021. arXiv:2110.00476."
)

MODELS = {
    "resnet18": _RESNET,
    "resnet50": _RESNET,
    "dinov2-small": _DINOV2,
    "dinov2-base": _DINOV2,
    "vit-base": (
        "Dosovitskiy A et al. An Image is Worth 16x16 Words: Transformers for Image Recognition at Scale. "
        "2020. arXiv:2010.11929."
    ),
    "mae-base": "He K et al. Masked Autoencoders Are Scalable Vision Learners. 2021. arXiv:2111.06377.",
    "meddinov3": (
        "Li Y et al. MedDINOv3: How to adapt vision foundation models for medical image segmentation? 2025. "
        "arXiv:2509.02379."
    ),
    "3dino": (
        "Xu T et al. A generalizable 3D framework and model for self-supervised learning in medical imaging. "
        "npj Digital Medicine, 2025. doi:10.1038/s41746-025-02035-w."
    ),
}

# By the names of `cohort_label.collection_of` and `preset_collection`.
COLLECTIONS = {
    "LIDC-IDRI": [
        "Armato SG III et al. Data From LIDC-IDRI. The Cancer Imaging Archive, 2015. "
        "doi:10.7937/K9/TCIA.2015.LO9QL9SX. CC BY 3.0.",
        "Fedorov A et al. Standardized representation of the TCIA LIDC-IDRI annotations using DICOM. The "
        "Cancer Imaging Archive, 2018. doi:10.7937/TCIA.2018.h7umfurq. CC BY 3.0.",
    ],
    "I-SPY2": [
        "Li W et al. I-SPY 2 Breast Dynamic Contrast Enhanced MRI (I-SPY2 TRIAL). The Cancer Imaging "
        "Archive, 2022. doi:10.7937/TCIA.D8Z0-9T85. CC BY 4.0."
    ],
    "BrEaST": ["Pawłowska et al. BrEaST. doi:10.1038/s41597-024-02984-z. CC BY 4.0."],
    "TCGA-LGG": [
        "Buda et al. TCGA-LGG with outlines. doi:10.1016/j.compbiomed.2019.05.002. CC BY-NC-SA 4.0."
    ],
    "the soft-tissue sarcoma collection": [
        "Vallières et al. Soft-tissue sarcoma. doi:10.7937/K9/TCIA.2015.7GO2GSKS. CC BY 3.0."
    ],
}

ARCHIVE = (
    "Fedorov A et al. National Cancer Institute Imaging Data Commons: Toward Transparency, Reproducibility, "
    "and Scalability in Imaging Artificial Intelligence. RadioGraphics, 2023. doi:10.1148/rg.230180."
)


class References:
    """Numbers each reference at its first use, and keeps what only the author can add."""

    def __init__(self) -> None:
        self.listed: list[str] = []
        self.missing: list[str] = []

    def cite(self, references: Iterable[str]) -> str:
        references = list(references)
        self.listed = list(dict.fromkeys([*self.listed, *references]))
        numbers = ", ".join(str(self.listed.index(one) + 1) for one in references)
        return f" [{numbers}]" if numbers else ""

    def lacking(self, text: str, missing: str) -> str:
        """The `text`, about which the author has to add what is `missing`."""
        self.missing = list(dict.fromkeys([*self.missing, missing]))
        return text


def preset_collection(cohort: Mapping[str, Any], patients: Collection[str]) -> str | None:
    """The public collection of a preset, from the config's `cohort` and the patient ids.

    People copy presets for their own files, so it takes something that only the collection itself has.
    """

    def named(pattern: str) -> bool:
        return bool(patients) and all(re.fullmatch(pattern, patient) for patient in patients)

    if "BrEaST-Lesions-USG" in cohort.get("attributes", {}).get("path", ""):
        return "BrEaST"
    if named(r"TCGA_\w\w_\w{4}_\d{8}") and cohort.get("masks", "").endswith("_mask.tif"):
        return "TCGA-LGG"
    return "the soft-tissue sarcoma collection" if named(r"STS_0[0-5]\d") else None
