"""Probes of frozen image encoders. Public functions load on first use, so this import stays light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lesionprobe import _aliases

if TYPE_CHECKING:
    from lesionprobe.forecast.audit.any_model import p3_audit
    from lesionprobe.scoring.neighbours import knn_distance

_aliases.install()

__all__ = ["knn_distance", "p3_audit"]

_HOMES = {
    "knn_distance": "lesionprobe.scoring.neighbours",
    "p3_audit": "lesionprobe.forecast.audit.any_model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lesionprobe' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
