"""The command `lesionprobe`. A subcommand loads its libraries only when it runs, so that help is instant."""

import argparse
from collections.abc import Sequence

from lesionprobe.cli import detect
from lesionprobe.errors import stop_on_mistake


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("lesionprobe", description="Probe frozen image encoders for lesions.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    detect.add_command(commands.add_parser("detect", help="find nodules in one CT with a fitted detector"))
    options = parser.parse_args(arguments)
    with stop_on_mistake():
        options.run(options)
