"""A study's images and masks, read when they are needed, by the workflow's readers and under its guards."""

import json
import tempfile
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from lesionprobe.anatomy.choice import AUTO, Choice, choose_anatomy
from lesionprobe.anatomy.loading import load_anatomy
from lesionprobe.anatomy.scaling import load_scaling
from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import shuffled
from lesionprobe.files import paths
from lesionprobe.files.listing import check_unchanged
from lesionprobe.files.storage import HeldStore
from lesionprobe.imaging.images import Image
from lesionprobe.imaging.masks import Mask, MaskSettings
from lesionprobe.ingest.checks.cohort_tables import copies_among, series_refusal
from lesionprobe.ingest.checks.guards import unaccepted
from lesionprobe.ingest.checks.series_facts import SeriesFacts, series_facts
from lesionprobe.ingest.checks.summary import check_index
from lesionprobe.ingest.finding.labels import SeriesNames
from lesionprobe.ingest.finding.scan import scan_study
from lesionprobe.ingest.ingest_image import read_image
from lesionprobe.ingest.ingest_mask import read_mask
from lesionprobe.ingest.manifests import INDEX, MaskManifest, image_files, read_index
from lesionprobe.project.config import Config

UNCHECKED, CHECKED, REFUSED = "unchecked", "checked", "refused"
_MADE = {"phantom": paths.RESULTS / "phantom", "idc": paths.RESULTS / "downloads"}
_KEPT_BYTES = 1e9


class Cohort:
    """The working directory is the study's. Several threads may use it.

    Attributes:
        entries: of the index, by series, in an order that looks random.
        status: of each series. Until one has been `examined`, only a label makes it checked.
        notes: why a series is refused, or why its mask is not shown.
        unread: how many series and files the scan has refused.
    """

    def __init__(self, config: Config) -> None:
        self.config, self._cohort = config, config["cohort"]
        source, planned = self._cohort["source"], None
        if source in _MADE:
            if not Path(paths.PLAN).exists():
                raise InputError(f"A cohort of the source {source} needs `lesionprobe run ingest` first.")
            planned = {
                one for batch in json.loads(Path(paths.PLAN).read_bytes()).values() for one in batch["series"]
            }
        with tempfile.TemporaryDirectory(dir=paths.REVIEW) as scratch:
            scan_study(
                source, _MADE.get(source) or self._cohort["path"], self._cohort, path := Path(scratch, INDEX)
            )
            check_index(index := read_index(path))
            self.names = SeriesNames(index, path)
        entries = {
            one["series"]: one for one in index["series"] if planned is None or one["series"] in planned
        }
        if not entries:
            raise InputError(f"No image was found in {index['folder']}. `lesionprobe run ingest` says why.")
        self.entries = {series: entries[series] for series in shuffled(entries, "anatomy")}
        self.unread = sum(row["status"] == "refused" for row in index["rows"])
        self.status = {series: CHECKED if self.label(series) else UNCHECKED for series in self.entries}
        self.notes: dict[str, str] = {}
        self.examined: dict[str, SeriesFacts] = {}
        self._series_of = Counter(entry["patient"] for entry in entries.values())
        self._settings = MaskSettings(
            **{field.name: self._cohort[field.name] for field in fields(MaskSettings)}
        )
        self._stores, self._lock = OrderedDict[str, HeldStore](), threading.Lock()
        self.choice = self._anatomy()
        self.anatomy = load_anatomy(self.choice.name)
        self.scaling = load_scaling(self.choice.name, config["input"]["scaling"], config["input"]["window"])

    def name(self, series: str) -> str:
        entry = self.entries[series]
        return entry["patient"] + f" ({entry['file']})" * (self._series_of[entry["patient"]] > 1)

    def image(self, series: str) -> Image:
        """Raises InputError if it cannot be read."""
        return Image(self._store(series))

    def sample(self) -> Iterator[Image]:
        """The images that can be read, one by one."""
        for series in self.entries:
            with suppress(InputError):
                yield self.image(series)

    def label(self, series: str) -> MaskManifest | None:
        return self.names.manifests[series][1].get("label")

    def relabel(self, series: str, label: MaskManifest | None) -> None:
        """After its files in `labels/` have changed."""
        manifest = self.names.manifests[series][1]
        if label:
            manifest["label"] = label
        else:
            manifest.pop("label", None)
        self.status[series] = CHECKED if (mask := self.mask(series)) and not mask.boxed else UNCHECKED

    def mask(self, series: str) -> Mask | None:
        """The one that `run outline` would deliver: a label, or the cohort's own if that is learnt from."""
        store, own = self._mask_store(series), self.config["detect"]["labelled"] in (AUTO, "all")
        if store.attrs["status"] != "ok":
            self.notes[series] = (
                f"Its mask is refused, and your outline will replace it: {store.attrs['reason']}."
            )
            return None
        self.notes.pop(series, None)
        mask = Mask(store, self.image(series))
        return (
            mask
            if mask.corrected or (own and (mask.labelled or self._cohort["missing_mask"] == "negative"))
            else None
        )

    def read_back(self, series: str, label: MaskManifest) -> Mask:
        """The mask that a run would read with this `label`. Raises InputError if it would be refused."""
        store = read_mask(
            self.names.manifests[series][1] | {"label": label}, self.image(series), self._settings
        )
        if reason := self._refusal(series, series_facts(self._store(series), store, self.scaling)):
            raise InputError(reason)
        return Mask(store, self.image(series))

    def examine(self, series: str) -> None:
        """Run the guards, once. After the last series, also those that compare patients."""
        if series in self.examined:
            return
        try:
            image, mask = self.image(series), self.mask(series)
        except InputError as error:
            facts = SeriesFacts(reason=str(error), problems={})
        else:
            bare = MaskManifest(reader="volume", folder="", segs=[])
            store = (
                read_mask(bare, image, self._settings) if series in self.notes else self._mask_store(series)
            )
            facts = series_facts(self._store(series), store, self.scaling)
            self.status[series] = CHECKED if mask and not mask.boxed else UNCHECKED
        self._refuse(series, self._refusal(series, facts))
        self.examined[series] = facts
        if len(self.examined) == len(self.entries):
            accept = self._cohort["accept"]
            copies = copies_among(
                list(self.entries.values()), self.examined, self._cohort["missing_mask"], accept
            )
            for other, entry in self.entries.items():
                if entry["patient"] in copies:
                    self._refuse(
                        other, unaccepted(entry["file"], {"same_pixels": copies[entry["patient"]]}, accept)
                    )

    def _refusal(self, series: str, facts: SeriesFacts) -> str:
        return series_refusal(
            self.entries[series], facts, self._cohort["missing_mask"], self._cohort["accept"]
        )

    def _refuse(self, series: str, reason: str) -> None:
        if reason:
            self.notes[series], self.status[series] = f"It is refused: {reason}.", REFUSED

    def _mask_store(self, series: str) -> HeldStore:
        return read_mask(self.names.manifests[series][1], self.image(series), self._settings)

    def _store(self, series: str) -> HeldStore:
        if not (store := self._stores.get(series)):
            manifest = self.names.manifests[series][0]
            check_unchanged(Path(manifest["folder"]), image_files(manifest))
            store = read_image(manifest)
        with self._lock:
            self._stores[series] = store
            self._stores.move_to_end(series)
            while (
                len(self._stores) > 3
                and sum(one["pixels"].nbytes for one in self._stores.values()) > _KEPT_BYTES
            ):
                self._stores.popitem(last=False)
        return store

    def _anatomy(self) -> Choice:
        """A run's choice spares reading two dozen volumes before the first is shown."""
        earlier, setting = Path(paths.MANIFESTS, "anatomy.json"), self._cohort["anatomy"]
        if setting == AUTO and earlier.exists() and (choice := Choice.open(earlier)).auto:
            return choice
        return choose_anatomy(setting, self.sample())
