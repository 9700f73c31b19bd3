"""How an image or mask store records that its series was refused."""

from pathlib import Path
from typing import Any

from lesionprobe.base.errors import InputError
from lesionprobe.base.jobs import log
from lesionprobe.files.storage import Store, write_store


def write_refusal(path: str | Path, kind: str, reason: str, **attrs: Any) -> None:
    """A store without arrays, so that the job succeeds and the other series go on."""
    log.warning("refused: %s", reason)
    with write_store(path, kind) as group:
        group.attrs.update(status="refused", reason=reason, **attrs)


def accepted(store: Store) -> Store:
    if store.attrs["status"] != "ok":
        raise InputError(f"{store.path} holds a refused series: {store.attrs['reason']}")
    return store
