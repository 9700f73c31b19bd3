"""`lesionprobe compare`."""

import argparse
from pathlib import Path


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Set finished depth studies side by side, cohort by backbone, in comparison.tsv and a figure."
    )
    parser.add_argument(
        "studies", metavar="STUDY", nargs="+", type=Path, help="a folder in which a study ran"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path("comparison"),
        help="where to write; default: comparison",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from lesionprobe.api.comparing import FILES, compare_studies

    table = compare_studies(options.studies, options.out)
    shown = table[table.scorer == table.groupby("study").scorer.transform("first")]
    columns = ["study", "backbone", "scorer", "region", "peak_block", "peak", "control", "control_auroc"]
    print(shown[columns].astype({"peak_block": "Int64"}).round(2).to_string(index=False))
    print(f"Wrote {', '.join(FILES)} into {options.out}. They have the intervals.")
