"""`lesionprobe review`."""

import argparse
import os
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.project.config_file import holds_settings


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Check and correct a study's outlines in the browser, or draw the first ones. Each decision is saved "
        "in labels/ at once, and `lesionprobe run outline` then delivers and measures them."
    )
    parser.add_argument(
        "study",
        metavar="STUDY",
        type=Path,
        nargs="?",
        default=Path(),
        help="its folder; the default is this one",
    )
    parser.add_argument("--port", type=int, default=8765, help="on this machine; 0 takes any that is free")
    parser.add_argument("--configfile", metavar="FILE", type=Path, help="in place of the study's config.yaml")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    path = (options.configfile or options.study / "config.yaml").absolute()
    filled = holds_settings(path)
    if not options.study.is_dir():
        raise InputError(f"{options.study} is no folder. `lesionprobe init` makes a study.")
    if not 0 <= options.port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {options.port}.")
    os.chdir(options.study)
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # The page and the background share the cores.
    print("Reading the cohort, and loading the refiner.", flush=True)

    from snakemake.common.configfile import load_configfile

    from lesionprobe.project.config import resolve_config
    from lesionprobe.review.server import serve

    serve(resolve_config(load_configfile(path) if filled else {}), options.port)
