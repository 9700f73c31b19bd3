"""How a Slurm cluster can be asked whether a job has ended."""

import re
import shutil
import subprocess

from lesionprobe.base.errors import InputError

_CHECKS = 3  # The executor goes back to `sacct` unless `squeue` lists an ended job for this many checks.


def needs_squeue(check_seconds: int) -> bool:
    """Whether `sacct` fails, which the executor takes for a job that is still running, for ever.

    Raises:
        InputError: `squeue` cannot stand in, when it is asked every `check_seconds`.
    """
    # The executor copes with a missing `sacct` by itself, and asks an installed one about all clusters.
    if not shutil.which("sacct") or _answer("sacct", "-X", "--clusters=all", "--name=none") is not None:
        return False
    setting = re.search(r"^MinJobAge\s*=\s*(\d+)", _answer("scontrol", "show", "config") or "", re.M)
    if not setting:
        raise InputError(
            "Both `sacct` and `scontrol show config` fail, so Snakemake would never learn that a job has "
            "ended. Run on a login node of the cluster, or leave out the Slurm profile."
        )
    if (kept := int(setting[1])) >= _CHECKS * check_seconds:
        return True
    sooner = f"Add `--slurm-init-seconds-before-status-checks {kept // _CHECKS}`. " * (kept >= _CHECKS)
    raise InputError(
        f"`sacct` fails and Slurm's MinJobAge is {kept} s, so Snakemake would never learn that a job has "
        f"ended. {sooner}The surest cure is a MinJobAge of 300 s or more, which an administrator can set. "
        "You can also run inside one allocation, without the Slurm profile."
    )


def _answer(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return None
