"""Run the default workflow locally and through a one-node Slurm on loopback, and compare the tables.

It needs Debian's slurm-wlm and munge. Its daemons, key and state live in FOLDER, and stop when it ends.
"""

import argparse
import getpass
import ipaddress
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from timing import hardware, timed

from lesionprobe.project.layout import workflow_dir

CORES = os.cpu_count() or 1
# This Slurm's queue is short.
ON_SLURM = [
    *("--profile", workflow_dir() / "profiles/slurm"),
    *("--slurm-init-seconds-before-status-checks", "3"),
]


def configuration(folder: Path) -> str:
    host, user = socket.gethostname().partition(".")[0], getpass.getuser()
    if not ipaddress.ip_address(socket.gethostbyname(host)).is_loopback:
        sys.exit(f"Slurm listens where the name {host} leads, and that is not a loopback address.")
    megabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return f"""
        ClusterName=lesionprobe
        SlurmctldHost={host}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        SlurmctldPort=16817
        SlurmdPort=16818
        SlurmUser={user}
        SlurmdUser={user}
        AuthInfo=socket={folder}/munge.socket
        StateSaveLocation={folder}/state
        SlurmdSpoolDir={folder}/spool
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        SelectType=select/cons_tres
        SelectTypeParameters=CR_CPU_Memory
        MinJobAge=43200
        NodeName={host} CPUs={CORES} RealMemory={megabytes * 9 // 10}
        PartitionName=main Nodes=ALL Default=YES State=UP
    """


def point_clients_to(conf: Path) -> None:
    """Snakemake calls `srun` without SLURM_CONF, so a wrapper on the PATH sets it again."""
    os.environ["SLURM_CONF"] = str(conf)
    wrapper = conf.with_name("srun")
    command = shlex.join(["env", f"SLURM_CONF={conf}", str(shutil.which("srun"))])
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    wrapper.chmod(0o755)
    os.environ["PATH"] = f"{conf.parent}{os.pathsep}{os.environ['PATH']}"


@contextmanager
def cluster(folder: Path) -> Iterator[None]:
    folder.mkdir()
    (folder / "slurm.conf").write_text(configuration(folder))
    point_clients_to(folder / "slurm.conf")
    subprocess.run(["mungekey", "--keyfile", folder / "munge.key"], check=True)
    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    munged = ["munged", "-F", "--force", *(f"--{flag}={folder}/munge.{end}" for flag, end in files.items())]
    with ExitStack() as stack:
        for command in (munged, ["slurmctld", "-D"], ["slurmd", "-D"]):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)).terminate)
            time.sleep(2)
        subprocess.run(
            ["sbatch", "--wait", "--output=/dev/null", "--wrap=srun true"], check=True, timeout=120
        )
        yield


def run(folder: Path, *arguments: object) -> dict[str, bytes]:
    """The tables of a run, by name."""
    start = [Path(sys.executable).with_name("lesionprobe"), "run", "--directory", folder]
    seconds = timed(subprocess.run, list(map(str, [*start, "-c", CORES, *arguments])), check=True)[0]
    print(f"{folder.name}: {seconds:.0f} s")
    return {path.name: path.read_bytes() for path in folder.glob("results/tables/*.tsv")}


def main(folder: Path) -> None:
    print(hardware())
    folder.mkdir(parents=True)
    with cluster(folder / "cluster"):
        queued = run(folder / "slurm", *ON_SLURM)
        states = subprocess.check_output(["squeue", "-h", "--states=all", "--format=%T"], text=True).split()
    local = run(folder / "local")
    different = sorted(name for name in {*local, *queued} if local.get(name) != queued.get(name))
    if different or not local or set(states) != {"COMPLETED"}:
        sys.exit(f"Of {len(local)} tables, these differ: {different}. Slurm's jobs ended as {set(states)}.")
    print(f"{len(states) - 1} Slurm jobs; all {len(local)} tables are the same, byte for byte")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder with a short path")
    main(parser.parse_args().folder.resolve())
