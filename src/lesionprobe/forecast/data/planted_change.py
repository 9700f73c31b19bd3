"""Three semi-synthetic visits from a real volume or picture: its lesion changes size, and the patient moves.

Points are LPS mm. The sizes follow I-SPY2's medians, and their spreads are assumptions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import draw_key
from lesionprobe.forecast.data.registration import (
    Motion,
    antialiased,
    coarsened,
    no_motion,
    to_image,
    to_volume,
)
from lesionprobe.ingest.volumes.volume_files import Volume

MEDIAN_CM3 = (16.5, 7.9, 0.9)
MEDIAN_DAYS = (37, 130)
REACH_MM = 20.0  # Tissue further than this from the lesion only moves rigidly.

_DAY_RANGES, _DAY_SPREADS = ((18, 85), (52, 201)), (0.3, 0.2)
_SIZE_SPREADS = (0.5, 1.5)  # Of the logarithm of the share that is left. About 7% and 3% of lesions grow.
_SHARE_RANGE = (0.005, 2.0)
_UNEVEN, _OFF_CENTRE = 0.2, 0.5
_TURN_DEGREES, _SHIFT_MM = 3.0, 5.0  # Deviations about and along each axis.
_NOISE, _DRIFT = 0.02, 0.1
_FIELD_MM, _FLOW_STEPS = 4.0, 12
_TRAITS = 13  # The rate, 3 for the focus and 9 for the strain.


class Scan(NamedTuple):
    """A visit's pixels. Where the `motion` was planted, it takes a point of the first visit into this one."""

    name: str
    day: float
    image: Volume
    lesion: Volume | None
    motion: Motion | None = None
    modality: str = "OT"
    sized: bool = True


class Change(NamedTuple):
    """From the first visit to a later one.

    Attributes:
        share: the lesion's volume, over what it was.
        focus: (3,) the point that it shrinks towards, from its centre, in shares of its radii.
        strain: (3, 3) symmetric with a trace of 0, so it makes the change uneven and keeps the volume.
    """

    share: float
    focus: np.ndarray
    strain: np.ndarray


@dataclass(frozen=True)
class Course:
    """One run of the disease. `days` count from the first visit, and `seed` draws motion, noise and drift."""

    days: tuple[int, int, int]
    changes: tuple[Change, Change]
    seed: int


def draw_course(patient: str, number: int, personal: float, seed: int) -> Course:
    """`personal` is the correlation between the traits of the early change and those of the late one.

    It changes neither the first two visits nor the distribution of the last. At 0, the last visit's lesion is
    independent of the second's.

    Example:
        >>> course = draw_course("P1", 0, personal=1, seed=0)
        >>> bool(np.allclose(*(change.focus for change in course.changes)))
        True
    """
    rng = np.random.default_rng(int(draw_key(f"{patient}/{number}", f"course {seed}"), 16))
    early, other = rng.standard_normal((2, _TRAITS))
    late = personal * early + np.sqrt(1 - personal**2) * other
    days, changes = [], []
    for at, traits in enumerate((early, late)):
        days.append(int(np.clip(MEDIAN_DAYS[at] * rng.lognormal(0, _DAY_SPREADS[at]), *_DAY_RANGES[at])))
        rate = (np.log(MEDIAN_CM3[at + 1] / MEDIAN_CM3[0]) + _SIZE_SPREADS[at] * traits[0]) / MEDIAN_DAYS[at]
        square = traits[4:].reshape(3, 3)
        changes.append(
            Change(
                float(np.clip(np.exp(rate * days[at]), *_SHARE_RANGE)),
                _OFF_CENTRE * traits[1:4] / np.hypot(1, np.linalg.norm(traits[1:4])),
                _UNEVEN * ((square + square.T) / 2 - np.trace(square) / 3 * np.eye(3)),
            )
        )
    return Course((0, days[0], sum(days)), (changes[0], changes[1]), int(rng.integers(2**63)))


class Anatomy:
    """A real volume and its lesion, a bool mask on the same grid, from which courses are made."""

    def __init__(self, image: Volume, lesion: np.ndarray) -> None:
        points = image.origin + np.argwhere(lesion) @ image.steps
        self._low, high = np.percentile(image.values, [0.5, 99.5])
        if not len(points) or not high > self._low:
            raise InputError("its image is blank, or its mask holds no lesion")
        self._range, source = high - self._low, to_image(image)
        self._grid = coarsened(source)
        self._image = antialiased(source, min(self._grid.GetSpacing()))
        self._lesion = to_image(Volume(lesion, image.origin, image.steps))
        self._may_hold_text = image.may_hold_text
        self.centre = points.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(points.T, bias=True))
        self._radii = (
            axes * np.sqrt((lesion.ndim + 2) * variances.clip(0)) @ axes.T
        )  # Of an ellipsoid with these moments.
        # The flow is smooth, so a coarse lattice along the patient's axes holds it.
        self._corner = points.min(axis=0) - REACH_MM - 2 * _FIELD_MM
        size = np.ceil((points.max(axis=0) + REACH_MM + 2 * _FIELD_MM - self._corner) / _FIELD_MM) + 1
        cells = np.zeros(size.astype(int), bool)
        cells[*np.rint((points - self._corner) / _FIELD_MM).astype(int).T] = True
        nearness = 1 - (ndimage.distance_transform_edt(~cells, _FIELD_MM) / REACH_MM).clip(max=1)
        self._weight = nearness**2 * (3 - 2 * nearness)

    def visits(self, course: Course, names: list[str]) -> list[Scan]:
        """Each on the first visit's grid, with the motion that takes a point of the first into it."""
        rng = np.random.default_rng(course.seed)
        scans, axes = [], len(self.centre)
        for name, day, change in zip(names, course.days, (None, *course.changes), strict=True):
            motion, back = no_motion(axes), sitk.CompositeTransform(axes)
            if change:
                motion.SetCenter(self.centre.tolist())
                turn = Rotation.from_rotvec(
                    rng.normal(0, _TURN_DEGREES, 3) * [axes == 3, axes == 3, 1], degrees=True
                )
                motion.SetMatrix(turn.as_matrix()[:axes, :axes].ravel().tolist())
                motion.SetTranslation(rng.normal(0, _SHIFT_MM, axes).tolist())
                back = sitk.CompositeTransform([self._undoing(change), motion.GetInverse()])
            # A blank margin would move with the patient, and give the registration an edge to hold on to.
            image = to_volume(
                sitk.Resample(self._image, self._grid, back, useNearestNeighborExtrapolator=True)
            )
            lesion = sitk.GetArrayFromImage(sitk.Resample(self._lesion, self._grid, back)) >= 0.5
            acquired, outline = (
                Volume(values, image.origin, image.steps, may_hold_text=self._may_hold_text)
                for values in (self._acquired(image.values, rng), lesion)
            )
            scans.append(Scan(name, day, acquired, outline, motion))
        return scans

    def _undoing(self, change: Change) -> sitk.Transform:
        """Takes a point to where its tissue was at the first visit.

        It follows a velocity field, so tissue never folds. Inside the lesion the field is linear, with a
        divergence of log(`share`). A growing lesion is slowed where it presses into its surroundings.
        """
        axes = len(self.centre)
        strain = change.strain[:axes, :axes]
        gradient = -np.log(change.share) / axes * (np.eye(axes) * (1 - np.trace(strain) / axes) + strain)
        focus = (self.centre + self._radii @ change.focus[:axes] - self._corner) / _FIELD_MM

        def velocity(places: np.ndarray) -> np.ndarray:
            weight = ndimage.map_coordinates(self._weight, places.T, order=1)
            return weight[:, None] * (places - focus) @ gradient

        cells = np.argwhere(self._weight > 0)
        places = cells.astype(float)
        steps = _FLOW_STEPS * int(np.ceil(np.abs(velocity(places)).max() / _FLOW_STEPS + 1e-9))
        for _ in range(steps):
            places += velocity(places + velocity(places) / (2 * steps)) / steps
        shifts = np.zeros((*self._weight.shape, axes))
        shifts[*cells.T] = (places - cells) * _FIELD_MM
        field = sitk.GetImageFromArray(shifts.swapaxes(0, -2).copy(), isVector=True)
        field.SetOrigin(self._corner.tolist())
        field.SetSpacing([_FIELD_MM] * axes)
        return sitk.DisplacementFieldTransform(field)

    def _acquired(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """With another gain and contrast, a shading across the volume, and noise."""
        gain, power = rng.lognormal(0, _DRIFT, 2)
        ramps = np.meshgrid(
            *(np.linspace(-0.5, 0.5, side) for side in values.shape), indexing="ij", sparse=True
        )
        shading = 1 + sum(
            slope * ramp for slope, ramp in zip(rng.normal(0, _DRIFT, values.ndim), ramps, strict=True)
        )
        unit = gain * shading * ((values - self._low) / self._range).clip(0) ** power
        return (self._low + self._range * (unit + rng.normal(0, _NOISE, values.shape))).astype(np.float32)
