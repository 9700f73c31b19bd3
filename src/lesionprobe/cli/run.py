"""`lesionprobe run`."""

import argparse
import io
import os
import re
import sys
from contextlib import redirect_stderr
from pathlib import Path

import yaml

from lesionprobe.base.errors import InputError
from lesionprobe.project.layout import workflow_dir

_HELP = """\
targets:
  all            the default: claims, figures and report, for the config's `studies`
  ingest         read and check the scans, with no model
  localize       AUROC by block, and the label-free choice of block
  mechanism      invariance, position and the test of cause
  detect         fit a lesion detector without annotation, and rank candidates
  forecast       Cancer JEPA and its audit; forecast_test for the test patients
  report         results/report.html, one file to send
  any file       such as results/figures/fig1_layer_ablation.png

common options, all of them Snakemake's:
  --cores N          the default is all
  --dry-run          say what would run, and the disk that it needs
  --directory DIR    the working directory
  --configfile FILE  in place of config.yaml in the working directory
  --profile DIR      such as profiles/slurm, from `lesionprobe init --slurm`
  --unlock           after a run was killed outright
"""


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.usage = "lesionprobe run [TARGET ...] [SNAKEMAKE OPTION ...]"
    parser.description = "Run the workflow on config.yaml. Everything is written under results/."
    parser.epilog, parser.formatter_class = _HELP, argparse.RawDescriptionHelpFormatter
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """Become Snakemake, so that it gets the signals and gives the exit status."""
    from snakemake.cli import parse_args

    arguments = [f"--snakefile={workflow_dir() / 'Snakefile'}", *options.passed_on]
    try:
        with redirect_stderr(io.StringIO()) as said:
            given = parse_args(arguments)[1]  # with what any profile sets
    except SystemExit as stop:
        if not stop.code:
            raise
        # The cause comes after a hundred lines of usage.
        cause = re.split("error: ", said.getvalue(), flags=re.I)[-1].strip().rstrip(".")
        raise InputError(f"{cause}. See `lesionprobe run --help`.") from stop
    folder = Path(given.directory or ".")
    for path in given.configfile or filter(Path.exists, [folder / "config.yaml"]):
        _check_yaml(Path(path))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot work in {folder}: {error.strerror}. Give another --directory.") from error
    if given.cores is None and given.jobs is None:
        arguments.insert(0, "--cores=all")
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *arguments])


def _check_yaml(path: Path) -> None:
    """Snakemake gives a traceback for a missing file, and no line for a broken one."""
    try:
        yaml.compose(path.read_text(encoding="utf-8"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `lesionprobe init` writes one.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8. Save it as that.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cure = "Indent with spaces, and put a path with backslashes in single quotes."
        raise InputError(f"{path}{line}: {error.problem}. {cure}") from error
