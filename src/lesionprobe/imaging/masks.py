"""The mask store: each annotation of a series, as runs of voxels on the image's grid.

The one array, `runs`, is int32 (n, 4): slice, annotation, first pixel (row * columns + column) and length,
sorted by slice. Overlapping annotations are all kept, and an empty slice costs nothing.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError
from lesionprobe.files.storage import HeldStore, Source, Store, open_store
from lesionprobe.imaging.geometry import slice_widths
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.refusals import accepted

KIND = "mask"
ORGAN_MASK = "organ_mask"  # The label of a sheet's organ mask, which is an organ whatever the filters say.
FROM_LABELS = "labels/"  # Starts the label of a segment from that folder, which is likewise a lesion.
IGNORED = "ignore"  # As nnU-Net calls what is neither lesion nor healthy.


@dataclass(frozen=True)
class MaskSettings:
    """The keys of the same names in the config's `cohort`."""

    lesion_segments: Sequence[str] = ()
    organ_segments: Sequence[str] = ()
    fractional_threshold: float = 0.5
    repair_orientation: bool = False
    tolerance_mm: float = 0.1
    ignore_segments: Sequence[str] = ()
    mask_background: str | None = None

    def roles(self, label: str) -> list[str]:
        """`ignored`, or else `lesion`, `organ`, both or neither. Unless lesions are named, all others are."""
        if label.startswith(FROM_LABELS):
            return ["lesion"]
        if label == ORGAN_MASK:
            return ["organ"]
        if matches(label, [IGNORED, *self.ignore_segments]):
            return ["ignored"]
        is_organ = matches(label, self.organ_segments)
        is_lesion = matches(label, self.lesion_segments) if self.lesion_segments else not is_organ
        return ["lesion"] * is_lesion + ["organ"] * is_organ

    def label_of(self, value: str, name: str) -> str:
        """Of a segment that has both: its name, unless the config calls it only by its value."""
        patterns = (*self.lesion_segments, *self.organ_segments, *self.ignore_segments)
        by_value = matches(value, patterns) and not matches(name, [IGNORED, *patterns])
        return value if by_value or not name else name


@dataclass
class Outline:
    """One segment of one file, which a reader fills slice by slice.

    A `replaced` one is no lesion. `is_box` and `is_stated` are as in `Annotation`.
    """

    source: str
    segment_number: int
    label: str
    nodule: str = ""
    runs: dict[int, np.ndarray] = field(default_factory=dict)
    reader: str = ""
    replaced: bool = False
    is_box: bool = False
    is_stated: bool = False

    def add(self, index: int, pixels: np.ndarray) -> None:
        """Add the true pixels of a bool (rows, columns) slice of the image's grid."""
        flat = pixels.ravel().copy()
        if index in self.runs:
            flat[_expand(self.runs[index])] = True
        edges = np.flatnonzero(np.diff(flat, prepend=False, append=False))
        if len(edges):
            self.runs[index] = np.column_stack([edges[::2], edges[1::2] - edges[::2]]).astype(np.int32)

    @property
    def voxels(self) -> int:
        return sum(int(runs[:, 1].sum()) for runs in self.runs.values())

    def overlap(self, other: "Outline") -> int:
        """The number of voxels that are in both."""
        pairs = ((self.runs[index], other.runs[index]) for index in self.runs.keys() & other.runs.keys())
        return sum(len(np.intersect1d(_expand(first), _expand(second))) for first, second in pairs)


@dataclass(frozen=True)
class Annotation:
    """One segment of one file.

    Attributes:
        index: its place in `Mask.annotations`.
        source: the file, relative to the cohort's folder.
        nodule: the name that outlines of one lesion share, or "" where the file gives none.
        diameter_mm: of a sphere with the same volume.
        centroid: LPS mm, or None for a segment without voxels. Where the image's unit is not mm it is None
            too, and both sizes are NaN.
        reader: the name that one reader's outlines share, or "" where each outline is a reader's.
        is_ignored: its voxels are neither lesion nor healthy, unless a lesion covers them.
        is_box: it only bounds its object.
        is_stated: its file or the config says that it is no background.
    """

    index: int
    source: str
    segment_number: int
    label: str
    nodule: str
    is_lesion: bool
    is_organ: bool
    voxels: int
    volume_mm3: float
    diameter_mm: float
    centroid: tuple[float, ...] | None
    reader: str = ""
    is_ignored: bool = False
    is_box: bool = False
    is_stated: bool = False


class Mask:
    """A mask store, opened for reading against its image.

    Attributes:
        labelled: whether the series has a lesion mask, even an empty one.
        lesion_slices: sorted indices of the slices with lesion voxels.
        boxed: whether any lesion is only a box. Such a mask says where lesions are, but not their outline.
        corrected: whether it comes from a file of `labels/`.
        stated: whether each lesion `is_stated`.
        ignored_slices: sorted indices of the slices with an ignored segment.
        notes: by source file, what was done to it beyond plain reading.
    """

    def __init__(self, store: Store, image: Image) -> None:
        attrs = accepted(store).attrs
        if attrs["grid_digest"] != image.grid.digest or attrs["series_uid"] != image.series_uid:
            raise InputError(f"{store.path} is of another grid or series than {image.path}. {store.cure}")
        self.grid = image.grid
        self.labelled: bool = attrs["labelled"]
        self.notes: dict[str, str] = attrs["notes"]
        self.annotations = [
            Annotation(**{**entry, "centroid": entry["centroid"] and tuple(entry["centroid"])})
            for entry in attrs["annotations"]
        ]
        try:
            self._runs = store.load("runs")
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{store.path} is damaged ({error}). {store.cure}") from error
        counts = np.bincount(self._runs[:, 1], self._runs[:, 3], len(self.annotations))
        if counts.tolist() != [annotation.voxels for annotation in self.annotations]:
            raise InputError(
                f"{store.path} is damaged: its voxel counts are not those recorded. {store.cure}"
            )
        self._starts = np.searchsorted(self._runs[:, 0], np.arange(self.grid.shape[0] + 1))
        self._is_lesion = np.array([annotation.is_lesion for annotation in self.annotations], bool)
        self._is_organ = np.array([annotation.is_organ for annotation in self.annotations], bool)
        self.lesion_slices: list[int] = np.unique(self._runs[self._is_lesion[self._runs[:, 1]], 0]).tolist()
        self._is_ignored = np.array([annotation.is_ignored for annotation in self.annotations], bool)
        self.ignored_slices: list[int] = np.unique(self._runs[self._is_ignored[self._runs[:, 1]], 0]).tolist()
        self.boxed: bool = attrs["boxed"]
        self.corrected: bool = attrs["corrected"]
        self.stated = all(one.is_stated for one in self.annotations if one.is_lesion)

    @property
    def content_checksum(self) -> str:
        """Hex digest of the grid, the outlines and their roles. The names of their files do not count."""
        segments: list[object] = [
            (one.label, one.nodule, one.is_lesion, one.is_organ) for one in self.annotations
        ]
        readers = [one.reader for one in self.annotations]
        segments += [readers.index(name) for name in readers if name]
        segments += [(one.index, one.is_box) for one in self.annotations if one.is_box or one.is_ignored]
        header = ascii((self.grid.digest, self.labelled, segments)).encode()
        return hashlib.sha256(header + self._runs.astype("<i4").tobytes()).hexdigest()

    def readers(self, index: int) -> np.ndarray:
        """uint8 (rows, columns): how many readers have outlined a lesion over each voxel, up to 255."""
        names = np.array([annotation.reader for annotation in self.annotations], str)
        counts = self._cover(index, self._is_lesion & (names == ""))
        for name in set(names[self._is_lesion]) - {""}:
            counts += self._cover(index, self._is_lesion & (names == name)) > 0
        return np.minimum(counts, 255).astype(np.uint8)

    def lesion_voxels(self) -> np.ndarray:
        """bool (slices, rows, columns): what any reader has outlined."""
        voxels = np.zeros(self.grid.shape, bool)
        for index in self.lesion_slices:
            voxels[index] = self.readers(index) > 0
        return voxels

    def ignored(self, index: int) -> np.ndarray:
        """bool (rows, columns): the voxels that count neither as lesion nor as healthy."""
        return (self._cover(index, self._is_ignored) > 0) & (self.readers(index) == 0)

    def organ(self, index: int) -> np.ndarray | None:
        """bool (rows, columns): the union of the organ segments, or None if the series has none."""
        return self._cover(index, self._is_organ) > 0 if self._is_organ.any() else None

    def voxels(self, annotation: Annotation) -> np.ndarray:
        """int (n, 3): slice, row and column of each voxel of one annotation, in that sort order."""
        runs = self._runs[self._runs[:, 1] == annotation.index]
        rows, columns = np.divmod(_expand(runs[:, 2:]), self.grid.columns)
        return np.column_stack([np.repeat(runs[:, 0], runs[:, 3]), rows, columns])

    def _cover(self, index: int, chosen: np.ndarray) -> np.ndarray:
        index = range(self.grid.shape[0])[index]
        runs = self._runs[self._starts[index] : self._starts[index + 1]]
        pixels = _expand(runs[chosen[runs[:, 1]], 2:])
        return np.bincount(pixels, minlength=self.grid.rows * self.grid.columns).reshape(self.grid.shape[1:])


def open_mask(source: Source, image: Image) -> Mask:
    """Raises InputError if the mask was refused, is damaged or belongs to another grid."""
    return Mask(open_store(source, KIND), image)


def matches(label: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(label.casefold(), pattern.casefold()) for pattern in patterns)


def hold_mask(
    image: Image,
    outlines: Sequence[Outline],
    settings: MaskSettings,
    labelled: bool = False,
    notes: dict[str, str] | None = None,
    corrected: bool = False,
    review: str = "",
) -> HeldStore:
    """The store of the outlines. It is labelled if one is a lesion, even an empty one, or if told so.

    `corrected` says that they come from a file of `labels/`, and `review` how the review page made that.
    """
    annotations = []
    blocks = [np.empty((0, 4), np.int32)]
    for number, outline in enumerate(outlines):
        roles = settings.roles(outline.label)
        annotation = Annotation(
            index=number,
            source=outline.source,
            segment_number=outline.segment_number,
            label=outline.label,
            nodule=outline.nodule,
            reader=outline.reader,
            is_lesion="lesion" in roles and not outline.replaced,
            is_organ="organ" in roles,
            is_ignored="ignored" in roles and not outline.replaced,
            is_box=outline.is_box,
            is_stated=outline.is_stated,
            **_measure(outline, image),
        )
        annotations.append(asdict(annotation))
        for index, runs in outline.runs.items():
            blocks.append(np.hstack([np.full((len(runs), 2), (index, number), np.int32), runs]))
    table = np.concatenate(blocks)
    attrs = {
        "status": "ok",
        "series_uid": image.series_uid,
        "grid_digest": image.grid.digest,
        "labelled": labelled or any(annotation["is_lesion"] for annotation in annotations),
        "boxed": any(annotation["is_lesion"] and annotation["is_box"] for annotation in annotations),
        "corrected": corrected,
        "review": review,
        "annotations": annotations,
        "notes": notes or {},
    }
    return HeldStore(KIND, attrs, {"runs": table[np.argsort(table[:, 0], kind="stable")]})


def _measure(outline: Outline, image: Image) -> dict[str, Any]:
    if image.unit != "mm":
        return {"voxels": outline.voxels, "volume_mm3": math.nan, "diameter_mm": math.nan, "centroid": None}
    if not outline.runs:
        return {"voxels": 0, "volume_mm3": 0.0, "diameter_mm": 0.0, "centroid": None}
    grid, widths = image.grid, slice_widths(image.grid, image.thickness_mm)
    counts, centres = [], []
    for index, runs in outline.runs.items():
        rows, columns = np.divmod(_expand(runs), grid.columns)
        counts.append(len(rows))
        centres.append((index, rows.mean(), columns.mean()))
    volume = float(widths[list(outline.runs)] @ counts) * math.prod(grid.spacing)
    return {
        "voxels": sum(counts),
        "volume_mm3": volume,
        "diameter_mm": (6 * volume / math.pi) ** (1 / 3),
        "centroid": tuple(np.average(grid.points(np.array(centres)), axis=0, weights=counts).tolist()),
    }


def _expand(runs: np.ndarray) -> np.ndarray:
    """The flat index of every pixel in (n, 2) starts and lengths."""
    starts, lengths = runs.astype(np.int64).T
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
