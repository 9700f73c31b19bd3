"""`lesionprobe run`."""

import argparse
import io
import re
import sys
from contextlib import chdir, redirect_stderr
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.project.config_file import holds_settings
from lesionprobe.project.forked_jobs import fork_jobs
from lesionprobe.project.layout import workflow_dir
from lesionprobe.project.slurm_status import needs_squeue

_HELP = """\
targets:
  all            the default: claims, figures and report, for the config's `studies`
  fetch          download the studies' images and weights, so that the rest runs offline
  ingest         read and check the scans, with no model
  localize       AUROC by block, and the label-free choice of block
  mechanism      invariance, position and the test of cause
  outline        fit a detector, with no labels or a few, and outline every image
  detect         the same, and judge it where there are masks
  forecast       Cancer JEPA and its audit; forecast_test for the test patients
  report         results/report.html, one file to send, of what has been run
  explorer       results/explorer/index.html, to scroll through slices and blocks
  heat_maps      the depth study's scores as NIfTI or PNG, for 3D Slicer or ITK-SNAP
  any file       such as results/figures/fig1_layer_ablation.png

common options, all of them Snakemake's:
  --cores N          the default is all
  --resources R=N    such as mem_mb=8000 for all jobs together; the default is the machine's memory
  --dry-run          say what would run, and the disk that it needs
  --directory DIR    the working directory
  --configfile FILE  in place of config.yaml in the working directory
  --profile DIR      such as profiles/slurm, from `lesionprobe init --slurm`
  --unlock           after a run was killed outright
"""
# With any of these, Snakemake does something other than make the targets.
_OTHER_MODES = (
    *("dryrun", "touch", "unlock", "lint", "report", "reporter", "dag", "rulegraph", "filegraph", "d3dag"),
    *("summary", "detailed_summary", "list_rules", "list_target_rules", "list_changes", "list_untracked"),
    *("list_input_changes", "list_params_changes", "list_conda_envs", "delete_all_output", "archive"),
    *("delete_temp_output", "cleanup_metadata", "cleanup_shadow", "cleanup_containers", "containerize"),
    *("conda_create_envs_only", "conda_cleanup_envs", "print_compilation", "generate_unit_tests"),
)


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.usage = "lesionprobe run [TARGET ...] [SNAKEMAKE OPTION ...]"
    parser.description = "Run the workflow on config.yaml. Everything is written under results/."
    parser.epilog, parser.formatter_class = _HELP, argparse.RawDescriptionHelpFormatter
    parser.allow_abbrev = False
    parser.add_argument("--verbose", action="store_true", help="show each job, as Snakemake does")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    """Snakemake runs in this process, so that it gets the signals and gives the exit status."""
    from snakemake.cli import main, parse_args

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
    folder, started_in = Path(given.directory or "."), Path.cwd()
    for path in given.configfile or filter(Path.exists, [folder / "config.yaml"]):
        if not holds_settings(path) and given.configfile:
            # Snakemake refuses an empty file before it reads the Snakefile.
            stand_in = workflow_dir() / "configs" / "empty.json"
            arguments = [_replaced(argument, Path(path), stand_in) for argument in arguments]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot work in {folder}: {error.strerror}. Give another --directory.") from error
    if (
        given.executor == "slurm"
        and not given.dryrun
        and needs_squeue(given.slurm_init_seconds_before_status_checks)
    ):
        print("`sacct` fails on this cluster, so `squeue` will tell when a job has ended.", file=sys.stderr)
        arguments.append("--slurm-status-command=squeue")
    if given.cores is None and given.jobs is None:
        arguments.insert(0, "--cores=all")
    runs = not any(getattr(given, name, None) for name in _OTHER_MODES)
    if runs and given.executor in (None, "local"):
        fork_jobs()
    if runs and not (options.verbose or given.logger or given.quiet is not None):
        arguments.insert(0, "--logger=lesionprobe")
    sys.argv = ["snakemake", *arguments]  # Its log and its executors read them.
    try:
        main(arguments)
    except SystemExit as stop:
        if stop.code:
            raise
    if runs and given.quiet is None:
        from lesionprobe.report.run_summary import run_summary

        with chdir(started_in):  # Snakemake may have moved into the study.
            print(f"\n{run_summary(folder, given.targets)}")


def _replaced(argument: str, old: Path, new: Path) -> str:
    flag, sign, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    return f"{flag}{sign}{new}" if Path(value) == old else argument
