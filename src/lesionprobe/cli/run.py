"""`lesionprobe run`."""

import argparse
import os
import sys

from lesionprobe.layout import workflow_dir

_HELP = """\
targets:
  all            the default: claims, figures and report, for the config's `studies`
  ingest         read and check the scans, with no model
  localize       AUROC by block, and the label-free choice of block
  mechanism      invariance, position and the test of cause
  detect         fit a nodule detector without annotation, and rank candidates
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
    start = [sys.executable, "-m", "snakemake", f"--snakefile={workflow_dir() / 'Snakefile'}"]
    os.execv(sys.executable, [*start, *options.passed_on])
