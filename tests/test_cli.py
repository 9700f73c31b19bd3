import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lesionprobe.cli import main
from lesionprobe.project.config import resolve_config
from lesionprobe.project.layout import presets


def written(folder):
    return resolve_config(yaml.safe_load((folder / "config.yaml").read_bytes()))


def run(folder, *arguments):
    command = [Path(sys.executable).with_name("lesionprobe"), "run", *arguments]
    return subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def test_init_writes_the_defaults_or_a_preset(tmp_path):
    main(["init", str(tmp_path / "new/plain")])
    assert written(tmp_path / "new/plain") == resolve_config({})
    for name in presets():
        main(["init", str(tmp_path / name), "--preset", name, "--slurm"])
    assert written(tmp_path / "lidc-small")["cohort"]["idc"]["patients"] == 20
    assert yaml.safe_load((tmp_path / "ispy2/profiles/slurm/config.yaml").read_bytes())["executor"] == "slurm"


@pytest.mark.parametrize("name", ["007", "a: b #c", 'back\\1 "quoted"', "Müller 肺 🫁"])
def test_a_cohorts_path_stays_text(tmp_path, name):
    (tmp_path / name).mkdir()
    main(["init", str(tmp_path), "--cohort", str(tmp_path / name)])
    cohort = written(tmp_path)["cohort"]
    assert (cohort["source"], cohort["path"]) == ("folder", str(tmp_path / name))


def test_init_replaces_nothing_and_names_a_mistake(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    for arguments, message in [
        ([tmp_path, "--slurm"], r"config\.yaml exists"),
        ([tmp_path / "config.yaml"], "Cannot write"),
        ([tmp_path / "other", "--cohort", tmp_path / "lost"], "lost does not exist"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["init", *map(str, arguments)])
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("config.yaml", "mine")]


@pytest.mark.slow
def test_run_passes_targets_and_options_to_snakemake(tmp_path):
    (tmp_path / "there").mkdir()
    (tmp_path / "there/config.yaml").write_text("studies: [forecast]")
    done = run(tmp_path, "-n", "-d", "there", "--", "figures")
    assert done.returncode == 0 and "scan_visits" in done.stdout and "scan_cohort" not in done.stdout


@pytest.mark.slow
def test_a_jobs_mistake_is_among_the_last_lines_on_the_terminal(tmp_path):
    (tmp_path / "empty").mkdir()
    main(["init", str(tmp_path), "--cohort", str(tmp_path / "empty")])
    done = run(tmp_path, "ingest")
    assert done.returncode != 0 and "Traceback" not in done.stdout
    assert any(line.startswith("lesionprobe: No usable series") for line in done.stdout.splitlines()[-7:])


@pytest.mark.parametrize(
    ("config", "arguments", "message"),
    [
        (b"seeds: [0]", ["--configfile", "lost.yaml"], "Cannot read lost.yaml"),
        (b"seeds: [0]", ["--bogus"], "unrecognized arguments: --bogus"),
        (b"seeds: [0]", ["-d", "config.yaml/below"], "Cannot work in"),
        (b"cohort:\n  source: folder\n path: x", [], "config.yaml, line 3"),
        ("seeds: [0]".encode("utf-16"), [], "not UTF-8"),
    ],
)
@pytest.mark.slow
def test_a_mistake_before_the_run_is_one_line(tmp_path, config, arguments, message):
    (tmp_path / "config.yaml").write_bytes(config)
    done = run(tmp_path, *arguments)
    (line,) = done.stdout.splitlines()
    assert done.returncode == 1 and message in line
