"""The process that `forked_jobs` forks. Importing this module loads nearly all that a job needs."""

import gc
import os
import pkgutil
import runpy
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

from threadpoolctl import ThreadpoolController

_LIBRARIES = """torch timm zarr pyarrow.parquet snakemake.cli snakemake.script
matplotlib.backends.backend_pdf transformers.models.sam2.modeling_sam2"""
_UNUSED = ("api", "archive", "cli", "project", "review")


def _names() -> Iterator[str]:
    yield from _LIBRARIES.split()
    for package in pkgutil.iter_modules([str(Path(__file__).parents[1])]):
        if package.name not in _UNUSED:
            folder = import_module(prefix := f"lesionprobe.{package.name}").__path__
            yield from (module.name for module in pkgutil.walk_packages(folder, f"{prefix}."))


def _load() -> None:
    parent = os.getppid()
    gc.disable()
    try:
        for name in _names():
            if os.getppid() != parent:  # The run had nothing to do.
                os._exit(0)
            import_module(name)
    except KeyboardInterrupt:
        os._exit(1)
    finally:
        gc.freeze()  # A collection would touch every object, and so copy it into each fork.
        gc.enable()


_load()
_POOLS = ThreadpoolController()


def run_script(script: str, environment: Mapping[str, str]) -> None:
    """In a fork, as `python script` would with those variables."""
    os.environ.clear()
    os.environ.update(environment)
    _POOLS.limit(limits=(threads := int(environment["OMP_NUM_THREADS"])))
    import_module("torch").set_num_threads(threads)
    sys.argv, sys.path[0], tempfile.tempdir = [script], str(Path(script).parent), None
    runpy.run_path(script, run_name="__main__")
