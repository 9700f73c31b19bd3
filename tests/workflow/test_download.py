"""The real idc-index client against an S3 server on loopback, with made-up scans under real series' names."""

import io
import re

import boto3
import pytest
from dicom_factory import Scan
from fake_slurm import ON_SLURM, fake_slurm
from moto.server import ThreadedMotoServer
from workdir import TINY, Workdir

from lesionprobe.archive.selection import select_series
from lesionprobe.project.config import resolve_config

BUCKET = "idc-open-data"


@pytest.fixture
def server():
    running = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    running.start()
    endpoint = f"http://127.0.0.1:{running.get_host_and_port()[1]}"
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="a", aws_secret_access_key="b"
    )
    client.create_bucket(Bucket=BUCKET, ACL="public-read")

    def put(key, dataset):
        content = io.BytesIO()
        dataset.save_as(content, enforce_file_format=True)
        client.put_object(Bucket=BUCKET, Key=key, Body=content.getvalue(), ACL="public-read")

    yield endpoint, put
    running.stop()


def test_downloads_stay_on_the_login_node_and_a_failed_one_resumes(server, tmp_path):
    endpoint, put = server
    idc = {"patients": ["LIDC-IDRI-0001"], "masks": "dicom_lidc_idri_nodules"}
    config = {"cohort": {"source": "idc", "idc": idc}, "archive_endpoint": endpoint, "download_retries": 0}
    image, *segs = select_series(resolve_config(config)["cohort"]["idc"]).itertuples()
    scan = Scan(shape=(image.files, 9, 7))
    objects = {f"{image.uuid}/{number}.dcm": piece for number, piece in enumerate(scan.slices)}
    objects |= {f"{seg.uuid}/0.dcm": scan.seg(name=seg.uuid) for seg in segs}
    late = f"{image.uuid}/5.dcm"
    for key in objects.keys() - {late}:
        put(key, objects[key])
    workdir = Workdir(tmp_path, config | {"backbones": [TINY]})
    workdir.environment["PATH"] = fake_slurm(tmp_path / "slurm")

    failed = workdir.attempt("fetch", *ON_SLURM)
    assert failed.returncode != 0
    assert "1 patients, 1 image series and 4 SEGs: 137 files" in failed.stdout
    assert "132 of the 133 files" in failed.stdout
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.dcm")}
    assert len(before) == 136
    (log,) = tmp_path.glob("results/logs/download_series/downloads/*.log")
    assert "136 files are there" in log.read_text() and "132 of the 133 files" in log.read_text()
    assert (tmp_path / "results/weights/tiny.safetensors").exists()
    assert not (tmp_path / "slurm/submitted").exists()

    put(late, objects[late])
    workdir.run("fetch")
    workdir.run_offline("ingest")
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert workdir.table("slices").lesion_voxels.tolist() == scan.lesion.sum(axis=(1, 2)).tolist()
    assert "Armato" in (tmp_path / "results/downloads/LICENCE.txt").read_text()


def test_built_in_weights_are_fetched_on_the_login_node(tmp_path):
    workdir = Workdir(tmp_path, {"backbones": ["resnet18"]})
    workdir.environment["PATH"] = fake_slurm(tmp_path / "slurm")
    workdir.run("results/weights/resnet18.safetensors", *ON_SLURM)
    assert not (tmp_path / "slurm/submitted").exists()


def test_fetch_covers_each_study_and_computes_nothing(tmp_path):
    config = {
        "studies": ["depth", "detect", "forecast"],
        "cohort": {"source": "idc", "idc": {"patients": ["LIDC-IDRI-0001"], "masks": "none"}},
        "backbones": ["resnet18", "vit-base"],
        "detect": {"backbone": "dinov2-small"},
        "forecast": {"encoder": "dinov2-base", "cohort": {"source": "idc", "idc": {"patients": 1}}},
    }
    log = Workdir(tmp_path, config).run("fetch", "-n")
    assert set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", log, re.M)) == {
        *("fetch", "download_series", "write_terms", "fetch_weights", "prepare_refiner")
    }
    assert set(re.findall(r"output: results/(.*)", re.sub("[0-9a-f-]{36}", "series", log))) == {
        *(f"weights/{name}.safetensors" for name in ("resnet18", "vit-base", "dinov2-small", "dinov2-base")),
        "detection/refiner.safetensors",
        *(f"{own}downloads/{name}" for own in ("", "forecast/") for name in ("series.json", "LICENCE.txt")),
    }


def test_the_guard_of_an_offline_run_notices_a_download(tmp_path):
    with pytest.raises(AssertionError, match="This job needs the network"):
        Workdir(tmp_path).run_offline("fetch")
