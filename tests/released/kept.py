"""The folders that `record.py` wrote, one for each release."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Release:
    name: str

    @property
    def folder(self):
        return HERE / self.name

    def listing(self, name):
        return json.loads((self.folder / f"{name}.json").read_bytes())

    def unpack(self, folder):
        with zipfile.ZipFile(self.folder / "stored.zip") as stored:
            stored.extractall(folder)
        return folder


RELEASES = [Release(path.name) for path in sorted(HERE.iterdir()) if (path / "stored.zip").is_file()]
