"""Rigid registration by Mattes mutual information, of volumes or of pictures. It never sees a later mask."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from lesionprobe.base.errors import InputError
from lesionprobe.forecast.data.agreement import (
    SHADING_MM,
    WORKING_MM,
    correlation_of,
    paired,
    tissue_correlation_of,
)
from lesionprobe.ingest.volumes.volume_files import Volume

_SAMPLES = 12_000
_CHANGING_MM = 20.0  # The paper's disease bed.
_POOR, _RETRY_MM = 0.5, 10.0  # a correlation, and how far the further guesses lie
_SURE = 0.8  # Below this tissue correlation, the mirror image is tried.
_LEAST_SIDE_MM = 80.0  # A smaller body, such as a mouse's, is enlarged to this for the sizes above.
_START = sitk.CenteredTransformInitializerFilter
Motion = sitk.Euler3DTransform | sitk.Euler2DTransform | sitk.Similarity2DTransform


class Registration(NamedTuple):
    """`transform` maps points of the fixed image into the moving one. The rest describes it.

    Attributes:
        shift_mm: how far the fixed image's centre moves.
        correlation: of the two blurred images, which the body's outline dominates.
        tissue_correlation: of their fine detail inside the body.
        pairs: (2, n) the values of both, at the places that were compared.
        is_mirrored: whether the tissue fits better with the moving image's left and right swapped.
    """

    transform: Motion
    shift_mm: float
    angle_degrees: float
    correlation: float
    tissue_correlation: float
    pairs: np.ndarray
    is_mirrored: bool


def no_motion(dimensions: int, scales: bool = False) -> Motion:
    """One that `scales` is for photographs, which are taken from any distance."""
    return (
        sitk.Euler3DTransform()
        if dimensions == 3
        else sitk.Similarity2DTransform()
        if scales
        else sitk.Euler2DTransform()
    )


def matrix_of(motion: Motion) -> np.ndarray:
    return np.reshape(motion.GetMatrix(), (motion.GetDimension(), -1))


def _degrees(matrix: np.ndarray) -> float:
    if len(matrix) == 2:
        return float(abs(np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0]))))
    return float(np.degrees(Rotation.from_matrix(matrix).magnitude()))


def to_image(volume: Volume) -> sitk.Image:
    image = sitk.GetImageFromArray(volume.values.astype(np.float32))
    spacing = np.linalg.norm(volume.steps, axis=1)
    image.SetSpacing(spacing[::-1].tolist())
    image.SetOrigin(volume.origin.tolist())
    image.SetDirection((volume.steps / spacing[:, None])[::-1].T.ravel().tolist())
    return image


def to_volume(image: sitk.Image) -> Volume:
    """The inverse of `to_image`."""
    steps = (np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()).T[::-1]
    return Volume(sitk.GetArrayFromImage(image), np.array(image.GetOrigin()), steps)


def antialiased(image: sitk.Image, spacing_mm: float) -> sitk.Image:
    """Blurred just enough to be sampled every `spacing_mm`."""
    sigmas = np.sqrt(np.maximum(spacing_mm**2 - np.square(image.GetSpacing()), 0)) / 2.355
    for axis in np.flatnonzero(sigmas).tolist():
        image = sitk.RecursiveGaussian(image, float(sigmas[axis]), direction=axis)
    return image


def _lesion_distance(image: sitk.Image, lesion: sitk.Image) -> sitk.Image:
    """The mm from the lesion, on the grid of `image`. It is below 0 inside."""
    inside = sitk.Resample(lesion, image, no_motion(image.GetDimension())) > 0
    if not sitk.GetArrayViewFromImage(inside).any():  # It lies between the coarse voxels.
        return sitk.Cast(inside, sitk.sitkFloat32) + 2 * _CHANGING_MM
    return sitk.SignedMaurerDistanceMap(inside, squaredDistance=False, useImageSpacing=True)


def register(
    fixed: sitk.Image,
    moving: sitk.Image,
    seed: int = 0,
    flatten: bool = True,
    lesion: Volume | None = None,
    scales: bool = False,
) -> Registration:
    """Raises InputError if the images overlap from no starting point.

    With `flatten`, the finest level compares only fine detail. A coil's shading stays with the scanner, and
    otherwise pulls the match its way. With the `lesion` of `fixed`, tissue near it is not
    compared, since a large lesion that shrinks would drag the match along. `scales` is as in `no_motion`.
    """
    zoom = max(1.0, _LEAST_SIDE_MM / float(np.median(np.multiply(fixed.GetSize(), fixed.GetSpacing()))))
    fixed, moving = (coarsened(_transformed(image, zoom)) for image in (fixed, moving))
    distance = _lesion_distance(fixed, _transformed(to_image(lesion), zoom)) if lesion else None
    # A tightly cropped image has little beyond the bed, so the coarse levels leave out less.
    steady, steadiest = _beyond(distance, _CHANGING_MM / 2), _beyond(distance, _CHANGING_MM)

    def match(image: sitk.Image) -> tuple[Motion, float]:
        found = _coarse_match(fixed, image, seed, steady, scales)
        try:
            _optimise(fixed, image, found, [2] if flatten else [2, 1], seed, steady)
            if flatten:
                _optimise(_flattened(fixed), _flattened(image), found, [1], seed, steadiest)
        except RuntimeError as error:
            raise InputError("the images drifted apart") from error
        return found, tissue_correlation_of(fixed, image, found, steadiest)

    (transform, tissue), is_mirrored = match(moving), False
    if tissue < _SURE:
        with suppress(InputError):
            is_mirrored = match(_transformed(moving, [-1.0, 1, 1][: moving.GetDimension()]))[1] > max(
                tissue + 0.1, _POOR
            )
    pairs, wanted = paired(fixed, moving, transform, steady)
    correlation = correlation_of(fixed, moving, transform, steady)
    transform.SetCenter(np.divide(transform.GetCenter(), zoom).tolist())
    transform.SetTranslation(np.divide(transform.GetTranslation(), zoom).tolist())
    angle = _degrees(matrix_of(transform))
    shift = float(np.linalg.norm(transform.GetTranslation()))
    return Registration(transform, shift, angle, correlation, tissue, pairs[:, wanted], is_mirrored)


def motion_error(found: Motion, true: Motion, point: np.ndarray) -> tuple[float, float]:
    """The mm between where the two take `point`, and the degrees between their rotations."""
    ours, theirs = (np.array(one.TransformPoint(point.tolist())) for one in (found, true))
    return float(np.linalg.norm(ours - theirs)), _degrees(matrix_of(found) @ matrix_of(true).T)


def coarsened(image: sitk.Image) -> sitk.Image:
    """With no voxel finer than those that the registration works on."""
    spacing = np.maximum(image.GetSpacing(), WORKING_MM)
    size = np.ceil(np.multiply(image.GetSize(), image.GetSpacing()) / spacing - 1e-6).astype(int).tolist()
    blurred = antialiased(image, WORKING_MM)
    return sitk.Resample(
        blurred,
        size,
        no_motion(image.GetDimension()),
        sitk.sitkLinear,
        image.GetOrigin(),
        spacing.tolist(),
        image.GetDirection(),
        useNearestNeighborExtrapolator=True,  # The last voxel may reach past the image.
    )


def _transformed(image: sitk.Image, factors: float | list[float]) -> sitk.Image:
    """With its x, y and z in the patient multiplied by the `factors`."""
    volume = to_volume(image)
    return to_image(Volume(volume.values, volume.origin * factors, volume.steps * factors))


def _coarse_match(
    fixed: sitk.Image, moving: sitk.Image, seed: int, steady: sitk.Image | None, scales: bool
) -> Motion:
    """A patient lies anywhere on the table and may be cropped differently, so several guesses are tried."""
    guesses, matches, axes = [], [], fixed.GetDimension()
    for mode in (_START.GEOMETRY, _START.MOMENTS):
        with suppress(RuntimeError):  # A blank image has no centre of mass.
            guesses.append(
                sitk.CenteredTransformInitializer(fixed, moving, no_motion(axes, scales), mode).Downcast()
            )
    middle, centres = guesses[0].GetCenter(), np.array(guesses[0].GetTranslation())

    def shifted(shift: np.ndarray) -> Motion:
        (motion := no_motion(axes, scales)).SetCenter(middle)
        motion.SetTranslation(shift.tolist())
        return motion

    guesses.append(shifted(np.zeros(axes)))
    # Fine texture alone pulls only from nearby, so a poor match is looked for again around the first guess.
    around = centres + _RETRY_MM * np.vstack([np.eye(axes), -np.eye(axes)])
    further = list(map(shifted, around))
    tried = set()
    for starts in (guesses, further):
        for start in starts:
            if (shift := tuple(np.round(start.GetTranslation(), 3))) not in tried:
                tried.add(shift)
                with suppress(RuntimeError):
                    _optimise(fixed, moving, start, [4], seed, steady)
                    matches.append((correlation_of(fixed, moving, start, steady), start))
        if not matches:
            raise InputError("the images are blank or do not overlap")
        correlation, best = max(matches, key=lambda match: match[0])
        if correlation >= _POOR:
            break
    return best


def _beyond(distance: sitk.Image | None, margin_mm: float) -> sitk.Image | None:
    """A mask that keeps at least the furthest fifth of the image."""
    if distance is None:
        return None
    return distance >= min(margin_mm, float(np.quantile(sitk.GetArrayViewFromImage(distance), 0.8)))


def _flattened(image: sitk.Image) -> sitk.Image:
    return image - sitk.SmoothingRecursiveGaussian(image, SHADING_MM)


def _optimise(
    fixed: sitk.Image,
    moving: sitk.Image,
    transform: Motion,
    levels: list[int],
    seed: int,
    steady: sitk.Image | None,
) -> None:
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # Threads would add up the metric in an order that varies.
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    voxels = fixed.GetNumberOfPixels()
    if steady is not None:
        method.SetMetricFixedMask(steady)
        voxels = np.count_nonzero(sitk.GetArrayViewFromImage(steady))
    shares = [min(_SAMPLES * level ** fixed.GetDimension() / voxels, 1) for level in levels]
    method.SetMetricSamplingPercentagePerLevel(shares, seed + 1)  # Seed 0 would mean the clock.
    method.SetInterpolator(sitk.sitkLinear)
    # Gradients are needed at the samples alone, and not for the whole image.
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetOptimizerAsRegularStepGradientDescent(
        levels[0], 0.01 * levels[-1], 60, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(levels)
    method.SetSmoothingSigmasPerLevel([level * WORKING_MM / 2 for level in levels])
    method.SetInitialTransform(transform, inPlace=True)
    method.Execute(fixed, moving)
