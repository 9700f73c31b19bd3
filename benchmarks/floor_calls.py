"""For `floor.py`: in each job of a run, note the forward passes and searches, and keep a sample of them."""

import hashlib
import json
import os
import pickle
import time
from collections import Counter
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numpy as np

from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.refiner.sam2 import Sam2
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.project import preloaded
from lesionprobe.scoring import neighbours

FOLDER = os.environ.get("FLOOR_CALLS", "")
SEEN = Counter()


def digest(*things: Any) -> str:
    """Of a large array, every 97th value is enough to tell it from another."""
    parts = (
        np.asarray(one).ravel()[::97].tobytes() if hasattr(one, "shape") else repr(one).encode()
        for one in things
    )
    return hashlib.sha1(b"".join(parts)).hexdigest()


def note(file: str, *fields: Any) -> None:
    with Path(FOLDER, file).open("a") as lines:
        lines.write(json.dumps(fields) + "\n")


def trace(owner: Any, name: str, kind: str, every: int, describe: Callable[..., tuple]) -> None:
    """`describe` gives a call's shape, a digest for each item in it, its model and its other arguments."""
    original = getattr(owner, name)

    @wraps(original)
    def traced(*given: Any) -> Any:
        shape, digests, model, arguments = describe(*given)
        sample = "" if SEEN[kind, shape] % every else f"{os.getpid()}-{time.monotonic_ns()}"
        SEEN[kind, shape] += 1
        if sample:
            Path(FOLDER, sample).write_bytes(pickle.dumps((model and model.recipe, arguments)))
        note("calls", kind, repr(shape), digests, sample)
        return original(*given)

    setattr(owner, name, traced)


def remember_recipe(model: type) -> None:
    original = model.__init__

    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        if not hasattr(self, "recipe"):
            plain = [os.fspath(one) if isinstance(one, os.PathLike | str) else one for one in arguments]
            self.recipe = pickle.dumps(
                (model, [str.__str__(one) if isinstance(one, str) else one for one in plain], keywords)
            )
        original(self, *arguments, **keywords)

    model.__init__ = init


def of_pictures(encoder: Any, squares: Any, count: int) -> tuple:
    return (encoder.backbone.name, encoder.size, count), list(map(digest, squares)), encoder, (squares, count)


def of_plane(encoder: Any, picture: Any, places: Any, blocks: Any) -> tuple:
    shape = encoder.backbone.name, encoder.size, max(blocks)
    return shape, [digest(picture, places)], encoder, (picture, places, blocks)


def of_window(refiner: Any, picture: np.ndarray) -> tuple:
    return picture.shape, [digest(picture)], refiner, (picture,)


def of_prompts(refiner: Any, maps: Any, prompts: Any, size: int) -> tuple:
    return size, [digest(maps[2], one) for one in prompts], refiner, (maps, prompts, size)


def of_search(bank: Any, queries: Any, *rest: Any) -> tuple:
    bank, queries = bank[:], queries[:]
    return (bank.shape, queries.shape, rest[0]), [digest(bank, queries)], None, (bank, queries, *rest)


KINDS = {
    "backbone, pictures": (FrozenEncoder, "own_maps", 16, of_pictures),
    "backbone, planes": (FrozenEncoder, "tokens_at", 32, of_plane),
    "refiner, windows": (Sam2, "_encode", 32, of_window),
    "refiner, prompts": (Sam2, "_decode", 64, of_prompts),
    "searches": (neighbours, "search", 5, of_search),
}


def repeat(kind: str, model: Any, arguments: tuple) -> Callable[[], object]:
    owner, name, *_ = KINDS[kind]
    return partial(getattr(model or owner, name), *arguments)


def timed_script(script: str, environment: dict, run: Callable = preloaded.run_script) -> None:
    start = time.perf_counter()
    run(script, environment)
    note("jobs", script.split(".")[-2], time.perf_counter() - start)


if FOLDER:
    for model in (CanvasEncoder, FrozenEncoder, Sam2):
        remember_recipe(model)
    for kind, (owner, name, every, describe) in KINDS.items():
        trace(owner, name, kind, every, describe)
    preloaded.run_script = timed_script
