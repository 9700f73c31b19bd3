"""Scripts that stand in for a Slurm without accounts. `sbatch` only touches `made`, and notes its call."""

import os

from workdir import ROOT

ON_SLURM = ("--profile", ROOT / "profiles/slurm", "--slurm-init-seconds-before-status-checks=1")


def fake_slurm(folder, **replaced):
    """A PATH that finds the scripts first."""
    scripts = {
        "sacct": "echo 'Slurm accounting storage is disabled' >&2; exit 1",
        "scontrol": "echo 'MinJobAge = 300 sec'",
        "sinfo": "echo 'main*'",
        "sbatch": f'echo "$@" >> {folder}/submitted; touch made; echo 7',
        "squeue": "echo '7|COMPLETED'",
        **dict.fromkeys(["srun", "scancel", "sacctmgr", "sshare"], "exit 1"),
    }
    folder.mkdir()
    for name, script in (scripts | replaced).items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
