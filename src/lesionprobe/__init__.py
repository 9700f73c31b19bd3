"""Probes of frozen image encoders. Public names load on first use, so this import stays light."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lesionprobe.anatomy.brain.brain_anatomy import Brain as Brain
    from lesionprobe.anatomy.chest.chest_anatomy import Chest as Chest
    from lesionprobe.anatomy.generic import Generic as Generic
    from lesionprobe.anatomy.loading import load_anatomy as load_anatomy
    from lesionprobe.anatomy.protocol import Anatomy as Anatomy
    from lesionprobe.anatomy.protocol import Traits as Traits
    from lesionprobe.anatomy.slices import Slice as Slice
    from lesionprobe.anatomy.ultrasound.ultrasound_anatomy import Ultrasound as Ultrasound
    from lesionprobe.api.depth_curve import depth_curve as depth_curve
    from lesionprobe.api.detector import Detection as Detection
    from lesionprobe.api.detector import Detections as Detections
    from lesionprobe.api.detector import Detector as Detector
    from lesionprobe.api.outline_box import outline_box as outline_box
    from lesionprobe.api.results import Results as Results
    from lesionprobe.base.errors import InputError as InputError
    from lesionprobe.detection.refiner.protocol import Prompt as Prompt
    from lesionprobe.detection.refiner.protocol import Refiner as Refiner
    from lesionprobe.encoders.encoder import Encoder as Encoder
    from lesionprobe.encoders.encoder import Encoding as Encoding
    from lesionprobe.encoders.running.encoder_check import check_encoder as check_encoder
    from lesionprobe.encoders.running.loading import load_encoder as load_encoder
    from lesionprobe.forecast.audit.any_model import p3_audit as p3_audit
    from lesionprobe.forecast.audit.sizes import plain_forecasts as plain_forecasts
    from lesionprobe.scoring.built_in_scorers import Knn as Knn
    from lesionprobe.scoring.built_in_scorers import Residual as Residual
    from lesionprobe.scoring.neighbours import knn_distance as knn_distance
    from lesionprobe.scoring.scorer import Scorer as Scorer
    from lesionprobe.scoring.scorer_check import check_scorer as check_scorer

# A thread that spins while it waits takes the core from another run. Torch reads this when it is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

_HOMES = {
    "Anatomy": "anatomy.protocol",
    "Brain": "anatomy.brain.brain_anatomy",
    "Chest": "anatomy.chest.chest_anatomy",
    "Detection": "api.detector",
    "Detections": "api.detector",
    "Detector": "api.detector",
    "Encoder": "encoders.encoder",
    "Encoding": "encoders.encoder",
    "Generic": "anatomy.generic",
    "InputError": "base.errors",
    "Knn": "scoring.built_in_scorers",
    "Prompt": "detection.refiner.protocol",
    "Refiner": "detection.refiner.protocol",
    "Residual": "scoring.built_in_scorers",
    "Results": "api.results",
    "Scorer": "scoring.scorer",
    "Slice": "anatomy.slices",
    "Traits": "anatomy.protocol",
    "Ultrasound": "anatomy.ultrasound.ultrasound_anatomy",
    "check_encoder": "encoders.running.encoder_check",
    "check_scorer": "scoring.scorer_check",
    "depth_curve": "api.depth_curve",
    "knn_distance": "scoring.neighbours",
    "load_anatomy": "anatomy.loading",
    "load_encoder": "encoders.running.loading",
    "outline_box": "api.outline_box",
    "p3_audit": "forecast.audit.any_model",
    "plain_forecasts": "forecast.audit.sizes",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lesionprobe' has no attribute {name!r}")
    return getattr(import_module(f"lesionprobe.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
