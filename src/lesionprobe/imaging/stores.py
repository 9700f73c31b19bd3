"""What the image and mask stores share: their names, and how they record a refusal."""

import hashlib
from pathlib import Path
from typing import Any

from lesionprobe.errors import InputError
from lesionprobe.storage import Store, write_store


def series_key(series_uid: str) -> str:
    """The folder name of a series: safe in a path, whatever the UID holds."""
    return hashlib.sha256(series_uid.encode(errors="backslashreplace")).hexdigest()[:16]


def write_refusal(path: str | Path, kind: str, reason: str, **attrs: Any) -> None:
    """A store without arrays, so that the job succeeds and the other series go on."""
    with write_store(path, kind) as group:
        group.attrs.update(status="refused", reason=reason, **attrs)


def accepted(store: Store) -> Store:
    if store.attrs["status"] != "ok":
        raise InputError(f"{store.path} holds a refused series: {store.attrs['reason']}")
    return store
