"""The detector from Python: fit it, save it, and apply it to arrays and files."""

import math
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lesionprobe.anatomy.choice import choose_anatomy
from lesionprobe.anatomy.cohort_sample import sampled_images
from lesionprobe.api.settings import COMPUTE, config_of, window_of
from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import progress
from lesionprobe.detection.extraction import cohort_features
from lesionprobe.detection.fitting import choose_images, fit_first_stage
from lesionprobe.detection.metadata import FILES
from lesionprobe.detection.model import Model
from lesionprobe.detection.new_images import Predictor
from lesionprobe.detection.postprocessing.candidates import in_file_order
from lesionprobe.detection.prediction import Prediction
from lesionprobe.detection.refiner.loading import NONE, prepare_refiner
from lesionprobe.detection.settings import FitSettings
from lesionprobe.encoders.weights.sources import prepare_weights
from lesionprobe.files.replacing import replacing
from lesionprobe.imaging.images import Image
from lesionprobe.ingest.arrays import MASK_KEYS, array_image, hold_cohort, pixel_width
from lesionprobe.ingest.channel_choice import Channel
from lesionprobe.ingest.volumes.volume_frame import VolumeFrame
from lesionprobe.project.config import defaults, detector_backbones
from lesionprobe.supervision.feature_choice import Candidate
from lesionprobe.supervision.plan import AUTO, make_plan
from lesionprobe.supervision.real_lesions import outlined_volumes, teaches_as_crop
from lesionprobe.supervision.trainer import Trainer

_SECTIONS = {
    "cohort": ("anatomy", "modality", "accept", *MASK_KEYS),
    "input": ("scaling", "window"),
    "compute": COMPUTE,
    "detect": (
        *("backbone", "seed", "scans", "planes", "folds", "views"),
        *("blocks", "crops", "rounds", "steps", "alarms", "refiner", "refiner_weights"),
    ),
}
_DETECT = defaults("detect")


@dataclass(frozen=True)
class Detection:
    """What a detector found in one image. The arrays have the voxels of the user's file, in its order.

    | File | Axes |
    |---|---|
    | NIfTI, NRRD, MetaImage | As `SimpleITK.GetArrayFromImage` gives them, which is nibabel's `.T`. |
    | A picture, or an array | Rows, columns |
    | A stack of pictures | Slices, rows, columns |
    | DICOM | Slices, rows, columns. Slices ascend along their normal, as in `sop_instance_uids`. |

    Attributes:
        probability: float32 from 0 to 1. It is not calibrated, so use it to rank.
        ranks: uint8, the rank of each of the first candidates in its voxels, and 0 elsewhere.
        candidates: as `candidates.tsv`, best first. `slice_index`, `row` and `column` index the arrays.
            Its columns in mm are NaN where the size of a voxel is not known, and those in px are filled.
        sop_instance_uids: one for each slice of a DICOM series, and else empty.
        outline: bool, the lesions at the detector's own threshold.
        confidence: from 0 to 1. It ranks outlines by how good they are likely to be, and is no Dice.
        warning: says so if the image is unlike those that the detector was fitted on, or states
            another size than `pixel_mm`. It is else "".
    """

    probability: np.ndarray
    ranks: np.ndarray
    candidates: pd.DataFrame
    sop_instance_uids: list[str]
    outline: np.ndarray
    warning: str = ""
    confidence: float = math.nan


class Detections(dict[str, Detection]):
    """What a detector found in a folder, under the path of each image's first file within it.

    Attributes:
        refused: the reason for each image that has no result.
        skipped: the reason for each file that was not taken for an image, such as a mask.
    """

    refused: dict[str, str]
    skipped: dict[str, str]


class Detector:
    """Finds and outlines lesions. It learns from unlabelled images, and from any masks that they have.

    Example::

        detector = Detector.fit(pictures, masks)  # or Detector.load("study/results/detector")
        detector.save("model")
        outline = detector(new_picture).outline
        areas = {name: found.outline.sum() for name, found in detector("pictures").items()}
    """

    def __init__(self, model: Model, scratch: tempfile.TemporaryDirectory | None = None) -> None:
        self._model, self._scratch = model, scratch

    @classmethod
    def fit(
        cls,
        images: Iterable[ArrayLike | str | Path],
        masks: Iterable[ArrayLike | str | Path | None] | None = None,
        *,
        patients: Iterable[object] | None = None,
        channel: Channel = None,
        pixel_mm: float | None = None,
        **settings: Any,
    ) -> Self:
        """The detector that the target `outline` fits on the same images with `detect.labelled: all`.

        Args:
            images: arrays or tensors (rows, columns), with any 1 or 3 channels first or last. Or the paths of
                pictures, volume files or folders with one DICOM series.
            masks: one for each image, as an array or a path. None means unlabelled, and an empty
                one healthy.
            patients: one name for each image. Without them, each image is another patient's.
            channel: as in the config's `cohort`.
            pixel_mm: the width of a pixel of the pictures.
            settings: keys of the config without their section, such as `anatomy`, `backbone` or `seed`.
                `backbone` may also be an entry of `backbones`.

        Raises:
            InputError: an image or a mask cannot be used, or there is neither a mask nor a known anatomy.
        """
        entries = {}
        if isinstance(entry := settings.get("backbone"), Mapping):
            entries, settings["backbone"] = {"backbones": [dict(entry)]}, entry.get("name")
        config = config_of("Detector.fit", _SECTIONS, settings, **entries)
        cohort, detect = config["cohort"] | {"channel": channel}, config["detect"]
        method, compute = config["input"]["scaling"], {key: config["compute"][key] for key in COMPUTE}
        as_saved = method != "window" and cohort["modality"] != "CT"  # A window is in the arrays' own units.
        held = hold_cohort(images, masks, patients, cohort=cohort, pixel_mm=pixel_mm, as_saved=as_saved)
        stores, known = held.images, {key: held.masks[key] for key in held.labelled}
        for key in (key for key in known if known[key].attrs["boxed"] and detect["refiner"] == NONE):
            raise InputError(f"{held.names[key]} has boxes, which teach nothing without a refiner.")
        anatomy = choose_anatomy(cohort["anatomy"], sampled_images(stores, stores, "anatomy"))
        scratch, candidates = tempfile.TemporaryDirectory(), dict[str, Candidate]()
        for name, backbone in detector_backbones(config).items():
            fit = FitSettings.of(detect, anatomy.name, method, window_of(backbone, config))
            candidates[name] = Candidate(backbone, Path(scratch.name, f"{len(candidates)}.safetensors"), fit)
        held.checked(fit.scaling, cohort["accept"])
        for backbone, weights, _ in candidates.values():
            prepare_weights(backbone, weights)
        plan = make_plan(
            stores,
            known,
            anatomy,
            list(candidates.values()),
            detect | {"labelled": "all" if known else AUTO},
            **compute,
        )
        backbone, weights, fit = candidates[plan.features.backbone]
        fit = fit.following(plan.features)
        outlined = outlined_volumes(fit.scaling.anatomy, plan.labelled, stores, known)
        model, held_out = fit_first_stage(
            choose_images(stores.values(), fit), backbone, weights, fit, outlined, **compute
        )
        model.metadata["dice_by_features"] = plan.dice_by_features
        model.use_refiner(
            plan.refiner,
            prepare_refiner(plan.refiner, detect["refiner_weights"], Path(scratch.name, "refiner")),
        )
        features = {
            key: cohort_features(model, held_out, stores[key]) for key in progress(stores, "encoding")
        }
        crops = {key for key in known if teaches_as_crop(fit.scaling.anatomy, Image(stores[key]))}
        for key in (key for key in features if features[key].attrs["status"] != "ok" and key not in crops):
            why = features[key].attrs["reason"]
            raise InputError(f"{held.names[key]}: {why}. Leave it out, or choose another anatomy.")
        trainer = Trainer(model, features, stores, known, detect)
        return cls(trainer.finish(plan.labelled, {"channel": channel}), scratch)

    @classmethod
    def load(
        cls, folder: str | Path, device: str = "auto", precision: str = "auto", *, trust: bool = False
    ) -> Self:
        """A detector with a user's own anatomy, encoder or refiner imports it, and so needs `trust=True`."""
        return cls(Model.load(folder, device, precision, trust=trust))

    def save(self, folder: str | Path) -> None:
        """Write what `load` and `lesionprobe detect` open. It replaces only a detector that `save` wrote."""
        with replacing(Path(folder), FILES, force=True) as new:
            self._model.save(new)

    def __call__(
        self,
        path: ArrayLike | str | Path,
        series: str | None = None,
        candidates: int = _DETECT["candidates"],
        outlined: int = _DETECT["outlined"],
        *,
        images: str | None = None,
        channel: Channel = None,
        pixel_mm: float | None = None,
    ) -> Detection | Detections:
        """A `Detection` for an array, a file or a folder with one DICOM series, and else `Detections`.

        An image that is unlike the fitting ones gives a UserWarning, and so does a bad file in a folder.

        Args:
            path: a picture as an array, which is as in `fit`, or the path of a file or a folder.
            series: the UID of the one series wanted, if a folder holds several.
            candidates, outlined: how many candidates are listed, and how many of those are in `ranks`.
            images, channel: as in the config's `cohort`. The default is what the detector was fitted with.
            pixel_mm: the width of a pixel, for images that state none. Otherwise their sizes are in pixels.

        Raises:
            InputError: a single image cannot be read or is not of the anatomy, or a folder holds none.
        """
        if candidates < 1 or not 1 <= outlined <= 255:
            raise InputError("`candidates` must be at least 1, and `outlined` from 1 to 255.")
        predictor = Predictor(self._model, candidates, images, channel, pixel_width(pixel_mm))
        if not isinstance(path, str | Path):
            if series or images:
                raise InputError("`series` and `images` choose among files, and an array has none.")
            scaling = self._model.scaling  # Floats from 0 to 1 are in the units of a narrow window.
            as_saved = scaling.method != "window" or scaling.window[1] - scaling.window[0] > 25
            channel, window = predictor.files.channel, predictor.files.picture_window
            image = Image(array_image(path, "The array", channel=channel, as_saved=as_saved, window=window))
            return _detection("The array", predictor.of_image(image), outlined)
        if series or not predictor.are_many(listing := predictor.listing(Path(path))):
            return _detection(str(path), predictor.of_path(Path(path), series), outlined)
        found = Detections()
        found.refused, found.skipped = {}, listing.skipped
        for name, result in predictor.of_each(listing):
            if isinstance(result, InputError):
                found.refused[name] = str(result)
                warnings.warn(f"{name} has no result: {result}", stacklevel=2)
            else:
                found[name] = _detection(name, result, outlined)
        return found

    def each(
        self,
        folder: str | Path,
        *,
        images: str | None = None,
        channel: Channel = None,
        pixel_mm: float | None = None,
    ) -> Iterator[tuple[str, Detection | InputError]]:
        """The images of a folder one at a time, for when their results would not fit in memory together."""
        predictor = Predictor(self._model, _DETECT["candidates"], images, channel, pixel_width(pixel_mm))
        if not (listing := predictor.listing(Path(folder))).images:
            raise InputError(f"{folder} is no folder with images.")
        for name, result in predictor.of_each(listing):
            yield name, result if isinstance(result, InputError) else _detection(name, result)


def _detection(name: str, prediction: Prediction, outlined: int = _DETECT["outlined"]) -> Detection:
    image, candidates = prediction.image, prediction.candidates
    if prediction.warning:
        warnings.warn(f"{name}: {prediction.warning}.", stacklevel=3)
    arrays = [prediction.probability, candidates.ranks(image.grid.shape, outlined), prediction.outline]
    uids = image.sop_instance_uids if "frames" in image.source else []
    if "frame" in image.source:
        arrays = list(map(VolumeFrame.from_json(image.source["frame"]).unsliced, arrays))
    elif image.source.get("picture") and image.grid.shape[0] == 1:
        arrays = [array[0] for array in arrays]
    probability, ranks, outline = arrays
    return Detection(
        probability,
        ranks,
        in_file_order(candidates.table, image),
        uids,
        outline,
        prediction.warning,
        prediction.confidence or 0.0,
    )
