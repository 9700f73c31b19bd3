"""The real idc-index client against an S3 server on loopback, with made-up scans under real series' names."""

import io

import boto3
import pytest
from dicom_factory import Scan
from moto.server import ThreadedMotoServer
from workdir import Workdir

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


def test_a_failed_transfer_fails_the_job_and_the_next_run_resumes(server, tmp_path):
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
    workdir = Workdir(tmp_path, config)

    failed = workdir.attempt("ingest")
    assert failed.returncode != 0
    assert "1 patients, 1 image series and 4 SEGs: 137 files" in failed.stdout
    assert "132 of the 133 files" in failed.stdout
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.dcm")}
    assert len(before) == 136

    put(late, objects[late])
    workdir.run("ingest")
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert workdir.table("slices").lesion_voxels.tolist() == scan.lesion.sum(axis=(1, 2)).tolist()
    assert "Armato" in (tmp_path / "results/downloads/LICENCE.txt").read_text()
