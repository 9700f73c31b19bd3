"""The real workflow on a folder that changes."""

import json
import subprocess
import sys
from pathlib import Path

from dicom_factory import Scan, save

from lesionprobe.imaging.stores import series_key
from lesionprobe.tables import read_table

SNAKEFILE = Path(__file__).resolve().parents[2] / "Snakefile"


def test_a_changed_file_reruns_only_its_own_store(study, tmp_path):
    first, second = Scan("A"), Scan("B")
    (seg,) = study.add(first, first.seg())
    study.add(second, second.seg())
    config = tmp_path / "study.json"
    config.write_text(json.dumps({"cohort": {"source": "folder", "path": "data"}}))

    def run():
        command = [sys.executable, "-m", "snakemake", "ingest", "-c2", "-s", SNAKEFILE, "-d", tmp_path]
        done = subprocess.run([*command, "--configfile", config], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        stores = (tmp_path / "results" / "stores").glob("*/*.zarr")
        return {(path.parent.name, path.stem): (path / "zarr.json").stat().st_mtime_ns for path in stores}

    before = run()
    save(first.seg({"lesion": ~first.lesion}), seg)
    after = run()
    assert {store for store in after if after[store] != before[store]} == {(series_key(first.uid), "mask")}
    voxels = read_table(tmp_path / "results/tables/slices.tsv").groupby("patient").lesion_voxels.sum()
    assert voxels.to_dict() == {"A": (~first.lesion).sum(), "B": second.lesion.sum()}
