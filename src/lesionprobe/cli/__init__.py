"""The command `lesionprobe`. A subcommand loads its libraries only when it runs, so that help is instant."""

import argparse
from collections.abc import Sequence
from importlib.metadata import version

from lesionprobe.base.allocator import keep_freed_memory
from lesionprobe.base.errors import stop_on_mistake
from lesionprobe.cli import check, compare, detect, init, review, run


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "lesionprobe",
        description="Probe frozen image encoders for lesions. For research only.",
        epilog="Start with: lesionprobe init study && cd study && lesionprobe run",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('lesionprobe')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    init.add_command(commands.add_parser("init", help="write a commented config into a folder"))
    run.add_command(commands.add_parser("run", help="run the workflow, with Snakemake's arguments"))
    review.add_command(commands.add_parser("review", help="check and correct outlines in the browser"))
    detect.add_command(commands.add_parser("detect", help="find lesions in one scan with a fitted detector"))
    compare.add_command(commands.add_parser("compare", help="set finished studies side by side"))
    check.add_command(commands.add_parser("check", help="test an encoder or a scorer of your own"))
    options, rest = parser.parse_known_args(arguments)
    if rest and options.run is not run.run:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    options.passed_on = rest
    keep_freed_memory()
    with stop_on_mistake():
        options.run(options)
