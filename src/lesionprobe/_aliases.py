"""Keeps every import of an earlier release working, from one table of what has moved."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# From a released place to the present one, both under `lesionprobe`. `module:name` is for a name that did
# not go with the rest of its module, which must itself have moved.
MOVED = {
    "backbones": "encoders",
    "backbones.catalog": "encoders.catalog",
    "backbones.catalog:blocks_and_width": "encoders.shapes:blocks_and_width",
    "backbones.embedding": "encoders.embedding",
    "backbones.encoder": "encoders.frozen",
    "backbones.encoder:Encoder": "encoders.frozen:FrozenEncoder",
    "backbones.layouts": "encoders.layouts",
    "backbones.models": "encoders.timm_models",
    "backbones.weights": "encoders.weights",
    "claims.findings": "claims.quantities",
    "claims.page": "claims.claims_page",
    "cohort_label": "base.cohort_label",
    "config": "project.config",
    "detection.cohort": "detection.fitting_scans",
    "detection.contact_sheet": "detection.exports.contact_sheet",
    "detection.detector": "detection.fitted_detector",
    "detection.dicom_export": "detection.exports.dicom_export",
    "detection.examples": "detection.lessons",
    "detection.export": "detection.exports.export",
    "detection.gather": "detection.outcomes",
    "detection.implants": "anatomy.chest.nodule_implants",
    "detection.nifti_export": "detection.exports.nifti_export",
    "detection.scan": "anatomy.chest.chest_scan",
    "disk": "project.disk",
    "errors": "base.errors",
    "evaluation.detection": "evaluation.detection_tables",
    "evaluation.export": "evaluation.patch_table",
    "evaluation.selection": "evaluation.regret",
    "figures.depth": "figures.depth_figure",
    "figures.detection": "figures.detection_figure",
    "figures.forecast": "figures.forecast_figure",
    "figures.gate": "figures.gate_figure",
    "figures.mechanism": "figures.mechanism_figures",
    "figures.selectors": "figures.selector_figure",
    "fingerprint": "project.fingerprint",
    "forecast.data.phantom": "forecast.data.visits_phantom",
    "forecast.data.sheet": "forecast.data.visit_sheet",
    "hardware": "base.hardware",
    "hashing": "base.hashing",
    "imaging.cohort": "ingest.cohort_tables",
    "imaging.dicom_image": "ingest.dicom.dicom_image",
    "imaging.dicom_seg": "ingest.dicom.dicom_seg",
    "imaging.headers": "ingest.dicom.headers",
    "imaging.ingest_image": "ingest.ingest_image",
    "imaging.ingest_mask": "ingest.ingest_mask",
    "imaging.listing": "files.listing",
    "imaging.one_series": "ingest.one_series",
    "imaging.phantom": "phantoms.chest_phantom",
    "imaging.phantom_dicom": "phantoms.phantom_dicom",
    "imaging.pixels": "ingest.dicom.pixels",
    "imaging.regions": "anatomy.chest.lungs",
    "imaging.scan": "ingest.dicom.index_dicom",
    "imaging.sheet": "ingest.cohort_sheet",
    "imaging.stacking": "ingest.dicom.stacking",
    "imaging.summary": "ingest.summary",
    "imaging.volume_image": "ingest.volumes.volume_image",
    "imaging.volume_mask": "ingest.volumes.volume_mask",
    "imaging.volumes": "ingest.volumes.volume_files",
    "jobs": "base.jobs",
    "layout": "project.layout",
    "mechanism.coupling": "mechanism.cross_objective",
    "pages": "files.markdown",
    "scoring.plain": "scoring.model_free",
    "scoring.scorers": "scoring.block_scores",
    "scoring.search.workers": "base.workers",
    "shards": "files.shards",
    "sheets": "files.sheets",
    "sizes": "project.sizes",
    "spans": "base.spans",
    "storage": "files.storage",
    "tables": "files.tables",
}


class _Aliases(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != __package__ or old not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=any(key.startswith(f"{old}.") for key in MOVED))

    def exec_module(self, alias: ModuleType) -> None:
        old = alias.__name__.partition(".")[2]
        home = _resolve(MOVED[old])
        apart = {key.partition(":")[2]: new for key, new in MOVED.items() if key.startswith(f"{old}:")}
        if apart:
            names = {name: value for name, value in vars(home).items() if not name.startswith("__")}
            vars(alias).update(names | {name: _resolve(new) for name, new in apart.items()})
        elif not hasattr(alias, "__path__"):
            sys.modules[alias.__name__] = home  # The very same module, so that patching one patches both.


def _resolve(place: str) -> Any:
    module, _, name = place.partition(":")
    found = import_module(f"{__package__}.{module}")
    return getattr(found, name) if name else found


def install() -> None:
    sys.meta_path.insert(0, _Aliases())
