"""What earlier releases stored, brought to today's form as it is opened. No file is changed."""

import json
from typing import Any

# The first release knew no other anatomy.
_CHEST = {
    "noun": "nodule",
    "organ": "lung",
    "in_3d": True,
    "canvas_px": None,
    "reach_mm": 100,
    "background": -850,
    "lesion_code": ["27925004", "SCT", "Nodule"],
    "organ_code": ["39607008", "SCT", "Lung"],
    "polarity": 1,
    "window": [-1000, 400],
}
_CHEST_MAPS = {
    "regions": {"body": "body", "lung": "lung"},
    "controls": {"lung_fraction": "lung", "blob": "blob"},
}
# By kind of store, what an attribute was before it was written.
_IMPLIED: dict[str, dict[str, Any]] = {
    "image": {"further_ranges": []},
    "mask": {"boxed": False, "corrected": False, "review": ""},
    "probabilities": {
        "traits": _CHEST,
        "limits": [-1000, 400],
        "rule": [],
        "warning": "",
        "most": 50,
        "confidence": None,
        "source": "automatic",
    },
    "reading": {"patient": "", "checksum": ""},
    "scores": {"notes": [], "bar": None},
    "visits": {"further": []},
}


def upgraded_store(attrs: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a zarr store."""
    if attrs["kind"] == "image" and "series" in attrs:
        source = attrs["series"]["source"]
        placed = not source.get("picture") and source.get("placed", True)
        # A pixel of no known size was given 1 mm.
        attrs = {"sized": source.get("sized", placed or attrs["grid"]["spacing"][1] != 1)} | attrs
    if attrs["kind"] == "embeddings" and "lung" in attrs["chunks"]:
        attrs = _CHEST_MAPS | attrs
    return _IMPLIED.get(attrs["kind"], {}) | attrs


def upgraded_detector(metadata: dict[str, Any]) -> dict[str, Any]:
    """The entries of `detector.json`."""
    implied: dict[str, Any] = {
        "threshold": 0.5,
        "labelled": 0,
        "strangeness": None,
        "files": {},
        "channels": [],
        "refiner": "none",
        "dice_by_features": {},
    }
    if metadata["format_version"] == 1:
        scaling = {"method": "auto", "window": _CHEST["window"]}
        implied |= {"anatomy": "chest", "scaling": scaling, "traits": _CHEST, "modalities": ["CT"]}
    return implied | metadata


def upgraded_networks(metadata: dict[str, str] | None) -> dict[str, Any]:
    """What a file of 3D networks says about them."""
    return json.loads(metadata["about"]) if metadata else {"ceiling": 1.6, "passes": 3}


def upgraded_heads(about: dict[str, Any]) -> dict[str, Any]:
    """What a file of segmentation heads says about them."""
    if about["format_version"] > 1:
        return about
    settings = {name: {"thresholds": own[:-1], "blend": own[-1]} for name, own in about["outliners"].items()}
    return about | {"outliners": settings}
