"""Which GPU is taken, on made-up cards. Each job is a process of its own, with real locks."""

import os
import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch

from lesionprobe.base import gpus, hardware, jobs
from lesionprobe.base.errors import InputError

NO_CODE = "CUDA error: no kernel image is available for execution on the device\nCompile with ..."
HOLD = (
    "import sys, filelock; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Two cards. Those in `old` fail as one does that torch no longer supports."""
    old = set()

    def compute(number):
        if number in old:
            raise RuntimeError(NO_CODE)

    for name, function in {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: 1,
        "get_device_name": lambda number: "GTX 1080",
        "get_device_properties": lambda number: SimpleNamespace(uuid=f"card{number}"),
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(gpus, "_compute_on", compute)
    monkeypatch.setattr(gpus, "_HELD", [])
    monkeypatch.setattr(gpus.tempfile, "tempdir", os.fspath(tmp_path))
    gpus.take_gpu.cache_clear()
    yield old
    gpus.take_gpu.cache_clear()


def as_a_new_job():
    gpus.take_gpu.cache_clear()
    with patch.object(jobs, "_JOB", ["a job"]):
        return hardware.pick_device("auto")


def test_jobs_spread_over_the_cards_and_one_too_many_waits_until_a_job_dies(machine, monkeypatch):
    assert [as_a_new_job().index for _ in range(2)] == [0, 1]
    second = gpus._HELD.pop()
    second.release()
    with subprocess.Popen([sys.executable, "-c", HOLD, second.lock_file], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        waits = []
        monkeypatch.setattr(
            gpus, "time", SimpleNamespace(sleep=lambda _: waits.append(other.kill() or other.wait()))
        )
        assert as_a_new_job() == torch.device("cuda", 1)
    assert len(waits) == 1


def test_a_program_gets_the_card_that_it_made_current_and_locks_nothing(machine):
    assert hardware.pick_device("auto") == torch.device("cuda", 1)
    assert not gpus._HELD


def test_a_card_that_torch_cannot_use_is_passed_over(machine):
    machine.add(0)
    assert as_a_new_job() == torch.device("cuda", 1)
    assert len(gpus._HELD) == 1


def test_without_a_usable_card_auto_says_so_once_and_cuda_stops(machine, capsys):
    machine.update({0, 1})
    assert [as_a_new_job().type, hardware.pick_device("auto").type] == ["cpu", "cpu"]
    said = capsys.readouterr().err
    assert said.count("Computing on the CPU.") == 1
    assert "cannot use GPU 0, GTX 1080: CUDA error: no kernel image" in said
    with pytest.raises(InputError, match=r"no kernel image .* Install a torch for that GPU"):
        hardware.pick_device("cuda")


@pytest.mark.parametrize(
    ("cards", "apple", "words"), [(1, False, "NVIDIA driver"), (0, True, "Apple's GPU"), (0, False, "")]
)
def test_a_gpu_that_torch_does_not_offer_is_named(monkeypatch, capsys, cards, apple, words):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    assert hardware.pick_device("auto").type == "cpu"
    said = capsys.readouterr().err
    assert words in said and ("Computing on the CPU" in said) == bool(words)
