import subprocess
import sys
import zipfile

import pytest
from workdir import ROOT, Workdir

PRESETS = [
    ROOT / "config.yaml",
    *sorted(set((ROOT / "configs").glob("*.yaml")) - {ROOT / "configs/schema.yaml"}),
]


@pytest.mark.parametrize("preset", PRESETS, ids=lambda path: path.stem)
def test_every_preset_dry_runs(tmp_path, preset):
    assert "all" in Workdir(tmp_path).pending("--configfile", preset)


def test_a_wrong_key_stops_the_run_at_once(tmp_path):
    done = Workdir(tmp_path, {"depth": {"bank_token": 5}}).attempt()
    assert done.returncode != 0
    assert "unknown key 'depth.bank_token'. Did you mean 'bank_tokens'?" in done.stdout
    assert "Traceback" not in done.stdout
    assert not (tmp_path / "results").exists()


def test_the_wheel_carries_the_workflow(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    patterns = [
        "Snakefile",
        "config.yaml",
        "configs/*",
        "envs/*",
        "profiles/*/*",
        "rules/*.smk",
        "workflow_scripts/*.py",
    ]
    for pattern in patterns:
        assert {
            f"lesionprobe/workflow/{path.relative_to(ROOT).as_posix()}" for path in ROOT.glob(pattern)
        } <= names


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import lesionprobe", "torch"),
        ("import lesionprobe.config, lesionprobe.fingerprint", "torch pandas"),
        (
            "from lesionprobe import knn_distance; import lesionprobe.backbones.encoder",
            "zarr pydicom snakemake",
        ),
    ],
)
def test_imports_stay_light(statement, absent):
    script = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(absent.split()) & set(loaded.split())
