"""`lesionprobe init`."""

import argparse
import json
import re
import shlex
from pathlib import Path

from lesionprobe.base.errors import InputError
from lesionprobe.project.layout import presets, workflow_dir


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Write a commented config.yaml into DIR. Without options it runs on a synthetic chest. Nothing that "
        "exists is replaced."
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="the working directory; made if missing")
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--cohort",
        metavar="PATH",
        type=Path,
        help="your scans: a folder of DICOM and DICOM-SEG, or a sheet that lists NIfTI, NRRD or PNG files",
    )
    start.add_argument("--preset", choices=presets(), help="a cohort of the public archive")
    parser.add_argument("--slurm", action="store_true", help="also write profiles/slurm, to edit")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    source = presets()[options.preset] if options.preset else workflow_dir() / "config.yaml"
    texts = {"config.yaml": source.read_text(encoding="utf-8")}
    if options.cohort:
        texts["config.yaml"] = _with_cohort(texts["config.yaml"], options.cohort.expanduser())
    if options.slurm:
        profile = "profiles/slurm/config.yaml"
        texts[profile] = (workflow_dir() / profile).read_text(encoding="utf-8")
    paths = [options.folder / name for name in texts]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists. Edit it, or give another folder.")
    for path, text in zip(paths, texts.values(), strict=True):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give another folder.") from error
    start = f"cd {shlex.quote(str(options.folder))} && lesionprobe run"
    flags = " --profile profiles/slurm" if options.slurm else ""
    print(f"Wrote {' and '.join(map(str, paths))}. Next:\n  {start}{flags}")


def _with_cohort(text: str, cohort: Path) -> str:
    if not cohort.exists():
        raise InputError(f"--cohort: {cohort} does not exist. Give a folder of DICOM files, or a sheet.")
    quoted = json.dumps(str(cohort.resolve()), ensure_ascii=False)  # A JSON string is a YAML string.
    text = text.replace("source: phantom", f"source: {'folder' if cohort.is_dir() else 'sheet'}")
    return re.sub(r"# path: \S+ +", lambda _: f"path: {quoted}  ", text)
