import os
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
import yaml
from PIL import Image
from workdir import warm_start

from lesionprobe.cli import main
from lesionprobe.project.config import resolve_config
from lesionprobe.project.layout import presets


def written(folder):
    return resolve_config(yaml.safe_load((folder / "config.yaml").read_bytes()))


def run(folder, *arguments):
    command = [Path(sys.executable).with_name("lesionprobe"), "run", *arguments]
    return subprocess.run(
        command,
        cwd=folder,
        env=os.environ | warm_start(),
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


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


DOWNLOADS = {
    "luna": "VOC/JPEGImages/0001.jpg VOC/Annotations/0001.xml",
    "kvasir": "images/a.jpg masks/a.jpg",
    "fuseg": "train/images/0011.png train/labels/0011.png test/images/1011.png",
    "breast": "all/case001.png all/case001_tumor.png BrEaST-Lesions-USG-clinical-data-Dec-15-2023.xlsx",
    "glioma": "kaggle_3m/T_1/T_1_1.tif kaggle_3m/T_1/T_1_1_mask.tif",
    "sarcoma-nifti": "nifti/STS_001/CT_image.nii.gz nifti/STS_001/CT_mask.nii.gz",
}


def test_the_preset_of_real_visits_finds_its_sheet_and_files(tmp_path, capsys):
    rows = [
        f"{name};{name}_{visit};{visit};{visit}00"
        for name, visits in (("a", "134"), ("b", "12"))
        for visit in visits
    ]
    (tmp_path / "oasis_longitudinal_demographic.csv").write_text(
        "\r".join(["Subject ID;MRI ID;Visit;MR Delay", *rows])
    )
    (tmp_path / "axl").mkdir()
    for row in rows:
        (tmp_path / f"axl/{row.split(';')[1]}_axl.nii.gz").touch()
    main(["init", str(tmp_path / "study"), "--preset", "oasis", "--cohort", str(tmp_path)])
    assert written(tmp_path / "study")["forecast"]["folds"] == 5
    assert "Of 2 patients, 1 have three visits." in capsys.readouterr().out


@pytest.mark.parametrize("name", sorted(presets(downloads=True).keys() - {"oasis"}))
def test_a_preset_of_eight_lines_takes_the_users_download(tmp_path, name, capsys):
    base = name.removesuffix("-depth").removesuffix("-forecast")
    for path in (tmp_path / "download" / file for file in DOWNLOADS.get(base, "1.dcm").split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (tmp_path / "annotations.csv").write_text("seriesuid,diameter_mm\n1.2.3,5.6\n")
    with pytest.raises(SystemExit, match="Give its folder with --cohort"):
        main(["init", str(tmp_path), "--preset", name])
    main(["init", str(tmp_path), "--preset", name, "--cohort", str(tmp_path / "download")])
    cohort = written(tmp_path)["cohort"]
    assert cohort["path"] == str(tmp_path / "download") and bool(cohort["attributes"]) == (base == "breast")
    assert ("Series with a mask: 1." in capsys.readouterr().out) == (base in DOWNLOADS)
    texts = {key: path.read_text(encoding="utf-8") for key, path in presets(downloads=True).items()}
    if base in texts:  # A study's preset reads its cohort as the short preset does.
        assert (
            len(
                [
                    line
                    for line in texts[base].partition("\nbackbones")[0].splitlines()
                    if line.startswith("  ")
                ]
            )
            <= 8
            and texts[base] in texts[name]
        )


def test_init_proposes_patterns_with_hints_that_hold_once_uncommented(tmp_path, capsys):
    (scans := tmp_path / "scans").mkdir()
    for name in ("a1", "a1_mask", "b2", "b2_mask", "c3", "d4_mask", "e5", "e5_mask"):
        Image.new("RGB", (4, 4), (9, 90, 0)).save(scans / f"{name}.png")
    (scans / "ages.csv").write_text("age;id\n50;a1\n60;b2\n70;c3\n")
    main(["init", str(tmp_path), "--cohort", str(scans)])
    said = capsys.readouterr().out
    assert "Without a mask (1): c3.png" in said and "fit no one image (1): d4_mask.png" in said
    assert "channel" not in written(tmp_path)["cohort"]
    config = tmp_path / "config.yaml"
    config.write_text(config.read_text().replace("# channel", "channel").replace("# attrib", "attrib"))
    cohort = written(tmp_path)["cohort"]
    assert (cohort["images"], cohort["masks"]) == ("{patient}.png", "{patient}_mask.png")
    assert (cohort["channel"], cohort["attributes"]["match"]) == ("green", "id")
    (scans / "list.csv").write_text("patient,image\n1,a1.png\n2,lost.png\n")
    main(["init", str(tmp_path / "listed"), "--cohort", str(scans)])
    assert written(tmp_path / "listed")["cohort"]["path"] == str(scans / "list.csv")
    assert "(1): lost.png" in capsys.readouterr().out


def test_init_lists_the_segments_of_a_dicom_folder(tmp_path, capsys):
    header = pydicom.Dataset()
    header.Modality, header.PatientID = "RTSTRUCT", "7"
    header.StructureSetROISequence = [pydicom.Dataset(), pydicom.Dataset()]
    header.StructureSetROISequence[0].ROIName, header.StructureSetROISequence[1].ROIName = "Body", "GTV-1"
    header.save_as(tmp_path / "rs.dcm", implicit_vr=True)
    main(["init", str(tmp_path / "study"), "--cohort", str(tmp_path)])
    assert 'Outlines: "Body", "GTV-1". The run stops' in capsys.readouterr().out
    assert '# lesion_segments: ["GTV-1"]' in (tmp_path / "study/config.yaml").read_text()


@pytest.mark.parametrize("arguments", [["--configfile", "empty.yaml"], ["--configfile=./empty.yaml"]])
def test_an_empty_configfile_stands_for_the_defaults(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    Path("empty.yaml").write_text("# nothing yet")
    started = []
    monkeypatch.setattr("snakemake.cli.main", started.extend)
    monkeypatch.setattr("sys.argv", ["lesionprobe"])
    main(["run", *arguments])
    assert yaml.safe_load(Path(started[-1].removeprefix("--configfile=")).read_bytes()) == {}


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


@pytest.mark.slow
def test_a_run_shows_its_progress_and_ends_with_a_summary_unless_it_is_verbose(tmp_path):
    (tmp_path / "config.yaml").write_text("cohort: {phantom: {patients: 3, slices: 6, size: 64}}")
    brief = run(tmp_path, "ingest").stdout
    assert "Finished jobid" not in brief and "make phantom" in brief and len(brief.splitlines()) < 20
    assert brief.endswith(
        "Nothing was left out.\nLook in: results/overlays/index.html, results/tables/series.tsv\n"
    )
    verbose = run(tmp_path, "ingest", "--verbose", "--forcerun", "check_cohort").stdout
    assert "Finished jobid" in verbose and "Look in:" in verbose
    (tmp_path / "config.yaml").write_text(
        "cohort: {phantom: {patients: 3, slices: 6, size: 64}, lesion_segments: [x]}"
    )
    failed = run(tmp_path, "ingest")
    assert failed.returncode and "matches no segment" in failed.stdout and "Look in:" not in failed.stdout
