"""How much memory a run on this machine may take."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import psutil

from lesionprobe.project.sizes import MB


def machine_mb(root: Path = Path("/"), environment: Mapping[str, str] = os.environ) -> int:
    """The least of the machine's memory, its container's limit and its Slurm allocation."""
    installed = psutil.virtual_memory().total
    return int(min(installed, _allocated(environment) or installed, *_group_limits(root)) / MB)


def _allocated(environment: Mapping[str, str]) -> int:
    """Bytes, or 0 for the whole node. Not every Slurm enforces its allocation by a control group."""
    node, each = (int(environment.get(f"SLURM_MEM_PER_{unit}") or 0) for unit in ("NODE", "CPU"))
    return (node or each * int(environment.get("SLURM_CPUS_ON_NODE") or 1)) << 20


def _group_limits(root: Path) -> Iterator[int]:
    """Bytes, for this process's control groups and all above them, in either version of Linux's layout."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            file = root / "sys/fs/cgroup" / controllers / folder
            file /= "memory.limit_in_bytes" if controllers else "memory.max"
            if os.access(file, os.R_OK) and (limit := file.read_text(encoding="ascii").strip()).isdigit():
                yield int(limit)
