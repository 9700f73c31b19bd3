"""What a run finds out about its machine and its cluster."""

import pytest
from fake_slurm import fake_slurm

from lesionprobe.base.errors import InputError
from lesionprobe.project.machine_memory import machine_mb
from lesionprobe.project.slurm_status import needs_squeue


@pytest.mark.parametrize(
    ("groups", "limits"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "500000000"}),
        ("0::/", {"memory.max": "500000000"}),
        # A container that sees its own group as the root, under the host's name for it.
        ("5:cpu:/\n4:memory:/docker/1f\n0::/", {"memory/memory.limit_in_bytes": "500000000"}),
    ],
)
def test_the_limit_of_any_enclosing_control_group_counts(tmp_path, groups, limits):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_mb(tmp_path, {}) == 500


def test_a_slurm_allocation_counts_unless_it_is_the_whole_node(tmp_path):
    assert machine_mb(tmp_path, {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "4"}) == 419
    assert machine_mb(tmp_path, {"SLURM_MEM_PER_NODE": "0"}) == machine_mb(tmp_path, {}) > 1000


def test_a_working_sacct_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", fake_slurm(tmp_path / "slurm", sacct="true"))
    assert not needs_squeue(40)


@pytest.mark.parametrize(
    ("scontrol", "cure"),
    [("echo 'MinJobAge = 60 sec'", "before-status-checks 20`"), ("exit 1", "Run on a login node")],
)
def test_a_cluster_that_cannot_report_a_jobs_end_is_refused(tmp_path, monkeypatch, scontrol, cure):
    monkeypatch.setenv("PATH", fake_slurm(tmp_path / "slurm", scontrol=scontrol))
    with pytest.raises(InputError, match=cure):
        needs_squeue(40)
