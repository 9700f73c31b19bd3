"""The features of a study's images and its last outlines: from the last run where they fit, or else anew."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file

from lesionprobe.anatomy.checks import refusal_of
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import json_digest
from lesionprobe.detection import features as stored
from lesionprobe.detection import prediction
from lesionprobe.detection.extraction import extract_features
from lesionprobe.detection.features import Features, open_features
from lesionprobe.detection.fitting import fit_first_stage
from lesionprobe.detection.model import Model
from lesionprobe.detection.prediction import Prediction, open_prediction
from lesionprobe.detection.refiner.loading import SAM2, load_refiner, prepare_refiner
from lesionprobe.detection.refiner.protocol import Refiner
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.weights.sources import prepare_weights
from lesionprobe.files import paths
from lesionprobe.files.batches import by_series
from lesionprobe.files.storage import Store
from lesionprobe.imaging.images import Image
from lesionprobe.project.config import Config, detector_backbones
from lesionprobe.review.cohort import Cohort

_FEATURES = Path(paths.REVIEW, "features")
_SAMPLE = 24  # images, from which the tokens' projection is fitted
_SAMPLE_SLICES = 600  # They are held together, so large volumes end the sample early.


def study_refiner(config: Config) -> Refiner | None:
    """With the weights that a run has fetched, if there are any."""
    name, folder, compute = (
        config["detect"]["refiner"],
        config["detect"]["refiner_weights"],
        config["compute"],
    )
    weights = Path(paths.DETECTION, "refiner.safetensors")
    if name == SAM2 and (folder or not weights.exists()):
        weights = Path(paths.REVIEW, f"refiner-{json_digest(folder)}.safetensors")
        if not weights.exists():
            prepare_refiner(name, folder, partial := weights.with_suffix(".partial"))
            partial.rename(weights)
    return load_refiner(name, weights, compute["device"], compute["precision"])


class Encoded:
    """Only one thread may `encode`. A run's stores count only for the very pixels that they were made of."""

    def __init__(self, cohort: Cohort, refiner: Refiner | None) -> None:
        self._cohort, self._refiner = cohort, refiner
        self._stores = by_series(Path(paths.DETECTION, "features").glob("*"), paths.FEATURE)
        self._predictions = by_series(Path(paths.DETECTION, "probabilities").glob("*"), paths.PREDICTION)
        self._compute = {key: cohort.config["compute"][key] for key in ("device", "precision")}
        self._files: dict[str, Path] = {}
        self._from_run = False

    def __contains__(self, series: str) -> bool:
        return series in self._files

    def __getitem__(self, series: str) -> Features:
        with safe_open(self._files[series], "pt") as file:
            arrays = {name: file.get_tensor(name) for name in stored.ARRAYS}
            return Features(**arrays | json.loads(file.metadata()["facts"]))

    def predicted(self, series: str, image: Image) -> Prediction | None:
        """The last run's own outline."""
        if not (self._store(series, image) and self._predictions.get(series, Path("-")).exists()):
            return None
        found = open_prediction(self._predictions[series], image)
        return found if found.source == prediction.AUTOMATIC else None

    def encode(self, series: str) -> None:
        """Raises InputError if the detector refuses the image."""
        image, model = self._cohort.image(series), self.model
        path = _FEATURES / f"{series}.{json_digest([self._key, image.content_checksum])}.safetensors"
        if not path.exists():
            store = self._store(series, image) if self._from_run else None
            features = open_features(store, for_training=True) if store else extract_features(model, image)
            facts = {"box": list(features.box), "gapless": features.gapless, "ood_score": features.ood_score}
            _FEATURES.mkdir(exist_ok=True)
            for outdated in _FEATURES.glob(f"{series}.*"):
                outdated.unlink()
            arrays = {name: getattr(features, name).contiguous() for name in stored.ARRAYS}
            save_file(arrays, partial := path.with_suffix(".partial"), {"facts": json.dumps(facts)})
            partial.rename(path)
        self._files[series] = path

    @cached_property
    def model(self) -> Model:
        """The last run's, if that saw these images. Its probe and its head are left out."""
        folder, cohort = Path(paths.RESULTS, "detector"), self._cohort
        usable = (
            series for series in cohort.entries if series in self._stores and series not in cohort.notes
        )
        if folder.exists() and (first := next(usable, None)) and self._store(first, cohort.image(first)):
            model = replace(Model.load(folder, **self._compute, trust=True), probe=None)
            self._from_run = model.projection is not None and model.metadata["anatomy"] == cohort.choice.name
        if not self._from_run:
            model = self._new_model()
        model.refiner = self._refiner
        return model

    def _new_model(self) -> Model:
        config = self._cohort.config
        name, backbone = next(iter(detector_backbones(config).items()))
        if not (weights := Path(paths.WEIGHTS, f"{name}.safetensors")).exists():
            prepare_weights(backbone, weights := Path(paths.REVIEW, "backbone.safetensors"))
        scaling = config["input"]["scaling"], backbone.window or config["input"]["window"]
        settings = replace(FitSettings.of(config["detect"], self._cohort.choice.name, *scaling), probe=False)
        if not (images := list(self._sample())):
            raise InputError(f"The anatomy {self._cohort.choice.name} accepts no image.")
        return fit_first_stage(images, backbone, weights, settings, **self._compute)[0]

    def _sample(self) -> Iterator[Image]:
        count = slices = 0
        for image in self._cohort.sample():
            if not refusal_of(self._cohort.anatomy, image):
                yield image
                count, slices = count + 1, slices + image.grid.shape[0]
            if count >= _SAMPLE or slices >= _SAMPLE_SLICES:
                return

    @cached_property
    def _key(self) -> str:
        assert self.model.projection
        return json_digest([self.model.projection.axes[:, 0].tolist(), self.model.metadata["scaling"]])

    def _store(self, series: str, image: Image) -> Store | None:
        if series not in self._stores or not self._stores[series].exists():  # A run may be replacing it.
            return None
        store = Store(self._stores[series], stored.KIND)
        return store if store.attrs["status"] == "ok" and store.attrs["checksum"] == image.checksum else None
