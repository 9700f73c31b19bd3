"""Start each job as a fork of a process that has already imported the libraries.

Importing torch and timm takes five seconds, and most jobs take less than that. A job still has a process of
its own, which gives its memory back. Jobs start as Snakemake starts them on a cluster, in a conda environment
or a container, on systems other than Linux, and with `LESIONPROBE_FORK=0`.
"""

import multiprocessing
import os
import subprocess
import sys
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from typing import Any
from unittest.mock import patch

from lesionprobe.project.layout import workflow_dir

_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
PRELOADED = ["lesionprobe.project.preloaded"]


@cache
def fork_jobs() -> None:
    """Begin those imports, which go on while the caller plans the jobs."""
    # A fork imports the main program again, which only these two are known to bear.
    program = getattr(sys.modules["__main__"], "main", None)
    ours = getattr(program, "__module__", "") in ("lesionprobe.cli", "snakemake.cli")
    if sys.platform != "linux" or os.environ.get("LESIONPROBE_FORK") == "0" or not ours:
        return
    forkserver.set_forkserver_preload(PRELOADED)
    # A pool of threads would not survive a fork, and a study's own files must not stand in for a library.
    with patch.dict(os.environ, dict.fromkeys([*_THREADS, "PYTHONSAFEPATH"], "1")):
        try:
            forkserver.ensure_running()
        except OSError:  # such as a temporary folder whose path is too long for a socket
            return

    from snakemake.script import PythonScript

    start_anew = PythonScript.execute_script

    def execute_script(script: Any, fname: str, edit: bool = False) -> None:
        elsewhere = script.conda_env or script.container_img or script.env_modules or script.shadow_dir
        if elsewhere or script.bench_record or not _is_ours(script):
            return start_anew(script, fname, edit)
        variables = dict.fromkeys(_THREADS, str(script.threads))
        variables |= {"TMPDIR": folder} if (folder := script.resources.get("tmpdir")) else {}
        job = multiprocessing.get_context("forkserver").Process(
            target=_run, args=(fname, {**os.environ, **variables})
        )
        job.start()
        job.join()
        if job.exitcode:
            raise subprocess.CalledProcessError(job.exitcode, [sys.executable, fname])

    PythonScript.execute_script = execute_script


def _is_ours(script: Any) -> bool:
    """A workflow that includes ours has scripts of its own, which may not bear a fork."""
    return (
        Path(script.path.get_path_or_uri(secret_free=True)).resolve().is_relative_to(workflow_dir().resolve())
    )


def _run(script: str, environment: dict[str, str]) -> None:
    from lesionprobe.project.preloaded import run_script

    run_script(script, environment)
