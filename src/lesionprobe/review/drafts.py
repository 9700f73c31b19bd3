"""An outline that a person is working on, with every step that can be undone. It outlives the server."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from lesionprobe.base.hashing import json_digest
from lesionprobe.files.listing import write_whole
from lesionprobe.files.paths import REVIEW

DRAFTS = Path(REVIEW, "drafts")
PROPOSAL, MASK, NOTHING = "proposal", "mask", "nothing"
Packed = dict[str, str]  # by the number of a slice, its deflated bits, or "" if it has been emptied


def packed(outline: np.ndarray) -> Packed:
    """Of a bool outline (slices, rows, columns)."""
    return {
        str(index): base64.b64encode(zlib.compress(np.packbits(outline[index]).tobytes())).decode()
        for index in np.flatnonzero(outline.any(axis=(1, 2)))
    }


def unpacked(slices: Packed, shape: tuple[int, ...]) -> np.ndarray:
    """
    >>> outline = np.arange(30).reshape(2, 3, 5) > 20
    >>> bool((unpacked(packed(outline), outline.shape) == outline).all())
    True
    """
    outline = np.zeros(shape, bool)
    for index, text in slices.items():
        bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
        outline[int(index)] = np.unpackbits(bits, count=outline[0].size).reshape(shape[1:])
    return outline


@dataclass
class Draft:
    """In the source's orientation.

    Attributes:
        over: a digest of the image and of its label. The draft holds only while those stay the same.
        started_from: what the `start` is: `PROPOSAL`, `MASK` or `NOTHING`.
        edits, changes: each step, and the slices that it changed.
    """

    over: str
    started_from: str
    start: Packed
    edits: list[dict[str, Any]] = field(default_factory=list)
    changes: list[Packed] = field(default_factory=list)

    @classmethod
    def open(cls, series: str, over: str) -> Self | None:
        path = DRAFTS / f"{series}.json"
        draft = cls(**json.loads(path.read_bytes())) if path.exists() else None
        return draft if draft and draft.over == over else None

    def save(self, series: str) -> None:
        write_whole(DRAFTS / f"{series}.json", json.dumps(asdict(self)))

    @property
    def outline(self) -> Packed:
        latest = {index: text for slices in (self.start, *self.changes) for index, text in slices.items()}
        return {index: text for index, text in latest.items() if text}

    @property
    def version(self) -> str:
        """A page sends it back, so that it can only edit or accept what it shows."""
        return json_digest([self.over, self.outline, len(self.edits)])

    def add(self, edit: dict[str, Any], outline: np.ndarray) -> None:
        before, after = self.outline, packed(outline)
        self.changes.append(
            {at: after.get(at, "") for at in before | after if before.get(at) != after.get(at)}
        )
        self.edits.append(edit)

    def undo(self) -> None:
        del self.edits[-1:], self.changes[-1:]
