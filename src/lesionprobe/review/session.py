"""What the review page can ask for and do. Each answer is ready for JSON."""

import threading
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError, lack_of_room
from lesionprobe.base.hashing import json_digest
from lesionprobe.evaluation.detector.outline_dice import dice_of
from lesionprobe.explorer.viewed import edge_path, series_layout, slice_picture
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.view import View
from lesionprobe.ingest.finding.label_records import label_digest, read_record
from lesionprobe.project.config import Config
from lesionprobe.review.background import Background
from lesionprobe.review.cohort import CHECKED, REFUSED, Cohort
from lesionprobe.review.drafts import DRAFTS, MASK, NOTHING, PROPOSAL, Draft, packed, unpacked
from lesionprobe.review.edits import TOOLS, edited
from lesionprobe.review.encoded import study_refiner
from lesionprobe.review.label_files import Replaced, finish_moving, label_files, restore_label, save_label
from lesionprobe.supervision.given_outlines import given_outline

Answer = dict[str, Any]
_RECENT = 10  # decisions whose proposals the page sums up


class Outdated(Exception):
    """A page has asked to change an outline that is no longer the one it shows."""


class Session:
    """Of the study in the working directory. Several threads may use it.

    Example::

        session = Session(config)
        shown = session.open(session.next())
        box = {"tool": "box", "slice": 0, "points": [[40, 30], [90, 70]]}
        shown = session.edit(shown["id"], shown["version"], box)
        session.decide(shown["id"], shown["version"], healthy=False)
    """

    def __init__(self, config: Config) -> None:
        DRAFTS.mkdir(parents=True, exist_ok=True)
        finish_moving()
        self.cohort, self.refiner = Cohort(config), study_refiner(config)
        self.background = Background(self.cohort, self.refiner)
        self._drafts: dict[str, Draft] = {}
        self._replaced: dict[str, list[Replaced]] = defaultdict(list)
        self._lock = threading.RLock()
        labels = {series: label_files(self.cohort.label(series)) for series in self.cohort.entries}
        self._records = {series: read_record(files) for series, files in labels.items() if files}

    def state(self) -> Answer:
        """The queue, and after it the other series by name. `matches` are the latest proposals' Dice."""
        background, cohort = self.background, self.cohort
        queue, confidences = background.queue(), background.learner.confidences()
        others = sorted(cohort.entries.keys() - set(queue), key=cohort.name)
        records = sorted(filter(None, dict(self._records).values()), key=lambda record: record["time"])
        return {
            "series": [
                {
                    "id": series,
                    "name": cohort.name(series),
                    "status": cohort.status[series],
                    "confidence": confidences.get(series),
                }
                for series in (*queue, *others)
            ],
            "matches": [one["proposal_dice"] for one in records if one["proposal_dice"] is not None][
                -_RECENT:
            ],
            "read": len(background.read),
            "unread": cohort.unread,
            "learns": background.learner.learns,
            "refines": self.refiner is not None,
            "refit_seconds": round(background.refit_seconds, 2),
            "idle": background.idle,
            "problem": background.problem,
        }

    def next(self) -> str | None:
        """The most doubtful series that can be shown at once, or None if all are checked."""
        while queue := self.background.queue():
            proposed = (one for one in queue if one in self.background.learner.proposals)
            series = next((one for one in proposed if self.background.is_ready(one, age=2)), queue[0])
            self.cohort.examine(series)
            if series in self.background.queue():
                return series
        return None

    def open(self, series: str) -> Answer:
        """With the draft that somebody has worked on, or else with a new one."""
        self.cohort.examine(series)
        self.background.shown = series
        if self.cohort.status[series] == REFUSED:
            return self._about(series)
        with self._lock:
            if not (draft := self._draft(series)) or not draft.edits:
                self._drafts[series] = self._new_draft(series)
            answer = self._answer(series)
        return answer | {"picture": self.picture(series, answer["start"])}

    def picture(self, series: str, index: int) -> Answer:
        image = self._image(series)
        if index >= image.grid.shape[0]:
            raise InputError(f"It has no slice {index}.")
        return slice_picture(image, index, self.cohort.scaling.limits(image))

    def edit(self, series: str, version: str, edit: dict[str, Any]) -> Answer:
        with self._lock:
            draft, image = self._shown(series, version), self._image(series)
            outline, limits = unpacked(draft.outline, image.grid.shape), self.cohort.scaling.limits(image)
            proposed = draft.started_from == PROPOSAL and not draft.edits
            draft.add(edit, edited(outline, edit, image, limits, self.refiner, proposed))
            return self._saved(series, draft)

    def undo(self, series: str, version: str) -> Answer:
        with self._lock:
            (draft := self._shown(series, version)).undo()
            return self._saved(series, draft)

    def decide(self, series: str, version: str, healthy: bool) -> Answer:
        """Accept the outline, or call the image `healthy`. It is on the disk when this returns.

        `saved` is False if that is what the image's mask says already.
        """
        with self._lock:
            draft, shape = self._shown(series, version), self._image(series).grid.shape
            if not (healthy or draft.outline):
                raise InputError("Nothing is outlined. If the image has no lesion, mark it as healthy.")
            slices = {} if healthy else draft.outline
            if draft.started_from == MASK and slices == draft.start:
                return {"saved": False}
            outline = unpacked(slices, shape)
            dice = dice_of(unpacked(draft.start, shape), outline)
            tools = "+".join(dict.fromkeys(TOOLS[edit["tool"]] for edit in draft.edits))
            record = {
                "made": "healthy" if healthy else tools or "accepted",
                "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
                "started_from": draft.started_from,
                "proposal_dice": round(1 if dice is None else dice, 4)
                if draft.started_from == PROPOSAL
                else None,
                "edits": draft.edits,
                "refiner": self.cohort.config["detect"]["refiner"],
            }
            try:
                self._replaced[series].append(save_label(self.cohort, series, outline, record))
            except InputError as error:
                raise InputError(f"Nothing was saved, because a run would refuse it: {error}.") from error
            self._relabelled(series)
            return {"saved": True, "version": self._over(series)}

    def take_back(self, series: str, version: str) -> Answer:
        """Undo the decision that gave this `version`. Its draft comes back as it was."""
        with self._lock:
            if not self._replaced[series] or version != self._over(series):
                raise Outdated
            restore_label(self.cohort, series, self._replaced[series][-1])
            del self._replaced[series][-1]
            self._relabelled(series)
            return self.open(series)

    def _relabelled(self, series: str) -> None:
        files = label_files(self.cohort.label(series))
        self._records[series] = read_record(files) if files else None
        self.background.changed[series] = None

    def _image(self, series: str) -> Image:
        self.cohort.examine(series)
        if self.cohort.status[series] == REFUSED:
            raise InputError(self.cohort.notes[series])
        return self.cohort.image(series)

    def _over(self, series: str) -> str:
        files = label_files(self.cohort.label(series))
        if missing := [file for file in files if not file.exists()]:
            raise InputError(f"{missing[0]} has been moved or deleted. Start `lesionprobe review` again.")
        return json_digest([self.cohort.image(series).checksum, label_digest(files)])

    def _draft(self, series: str) -> Draft | None:
        over = self._over(series)
        if not ((draft := self._drafts.get(series)) and draft.over == over) and (
            draft := Draft.open(series, over)
        ):
            self._drafts[series] = draft
        return draft

    def _shown(self, series: str, version: str) -> Draft:
        if not (draft := self._draft(series)) or draft.version != version:
            raise Outdated
        return draft

    def _new_draft(self, series: str) -> Draft:
        image, over, learner = self.cohort.image(series), self._over(series), self.background.learner
        if (mask := self.cohort.mask(series)) and (self.refiner or not mask.boxed):
            outline = given_outline(image, mask, self.cohort.scaling.limits(image), self.refiner).outline
            return Draft(over, PROPOSAL if mask.boxed else MASK, packed(outline))
        if not self.background.is_ready(series, age=2):
            learner.propose(series)
        else:
            learner.take_last_run(series)
        proposal = learner.proposals.get(series)
        return Draft(over, PROPOSAL, proposal.outline) if proposal else Draft(over, NOTHING, {})

    def _saved(self, series: str, draft: Draft) -> Answer:
        try:
            draft.save(series)
        except OSError as error:
            return self._answer(series) | {
                "note": f"This step is only in memory. {lack_of_room(error, '') or error}"
            }
        return self._answer(series)

    def _about(self, series: str) -> Answer:
        cohort = self.cohort
        return {
            "id": series,
            "name": cohort.name(series),
            "status": cohort.status[series],
            "note": cohort.notes.get(series, ""),
        }

    def _answer(self, series: str) -> Answer:
        draft, image = self._drafts[series], self.cohort.image(series)
        outline, view = unpacked(draft.outline, image.grid.shape), View.of(image.grid)
        sizes = {index: np.count_nonzero(outline[int(index)]) for index in draft.outline}
        return (
            self._about(series)
            | series_layout(image, self.cohort.scaling.limits(image))
            | {
                "version": draft.version,
                "started_from": draft.started_from,
                "edits": len(draft.edits),
                "settled": self.cohort.status[series] == CHECKED and draft.outline == draft.start,
                "outline": {index: edge_path(view.upright(outline[int(index)])) for index in sizes},
                "start": int(max(sizes, key=sizes.__getitem__, default=len(outline) // 2)),
            }
        )
