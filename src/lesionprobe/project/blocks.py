"""Check the blocks that a config names before any job runs, so that a dry run finds a wrong one."""

from collections.abc import Iterator, Mapping
from typing import Any

from lesionprobe.base.errors import InputError
from lesionprobe.encoders.catalog import BUILT_IN, resolve_backbones
from lesionprobe.encoders.shapes import THREE_DINO_BLOCKS, known_blocks
from lesionprobe.project.config import detector_backbones


def check_blocks(config: Mapping[str, Any]) -> None:
    """A backbone whose blocks are not `known_blocks` is left to the first job that loads it."""
    models = BUILT_IN | resolve_backbones(config["backbones"])
    for key, block, name in _named(config):
        if block > 1:
            count = THREE_DINO_BLOCKS if name == "3dino" else known_blocks(models[name])
            if count and block > count:
                raise InputError(f"config: {key} names block {block}, but {name!r} has only {count} blocks.")


def _named(config: Mapping[str, Any]) -> Iterator[tuple[str, int, str]]:
    """Each key, its highest block, and a backbone that it is meant for."""
    for name in resolve_backbones(config["backbones"]):
        yield "depth.cause_block", config["depth"]["cause_block"] or 0, name
        yield "heat_maps.blocks", max(config["heat_maps"]["blocks"] or [0]), name
    yield "detect.blocks", max(config["detect"]["blocks"], default=0), next(iter(detector_backbones(config)))
    yield "forecast.block", config["forecast"]["block"] or 0, config["forecast"]["encoder"]
