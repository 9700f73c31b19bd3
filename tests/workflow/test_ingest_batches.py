"""The real workflow redoes only the series that need it, though one job holds them all."""

import shutil

import numpy as np
import pytest
from PIL import Image
from workdir import Workdir

from lesionprobe.files.listing import series_key

A, B, CUT = (series_key(f"{name}.png") for name in ("a", "b", "cut"))
TABLES = "results/tables/cohort.txt"


def draw(folder, name, seed):
    rng = np.random.default_rng(seed)
    values = rng.random((32, 40)) < 0.1 if name.endswith("mask") else rng.integers(0, 256, (32, 40), np.uint8)
    Image.fromarray(values).save(folder / f"{name}.png")
    return values


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ingested")
    for seed, name in enumerate(["a", "a-mask", "b", "b-mask"]):
        draw(folder, name, seed)
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:200])
    rows = ["patient,image,mask", "0,cut.png,a-mask.png", "1,a.png,a-mask.png", "2,b.png,b-mask.png"]
    (folder / "sheet.csv").write_text("\n".join(rows))
    workdir = Workdir(folder, {"cohort": {"source": "sheet", "path": "sheet.csv"}})
    workdir.run("ingest")
    return workdir


@pytest.fixture
def own(ingested, tmp_path):
    return ingested.copy(tmp_path / "own")


def written(workdir):
    """When each store and overlay was written, by series and kind."""
    results = workdir.path / "results"
    files = {(path.parts[-3], path.parent.stem): path for path in results.glob("stores/*/*.zarr/zarr.json")}
    files |= {(path.stem, "overlay"): path for path in results.glob("overlays/*.png")}
    return {name: path.stat().st_mtime_ns for name, path in files.items()}


def rewritten(workdir, *arguments):
    before = written(workdir)
    workdir.run(*arguments)
    return {name for name, time in written(workdir).items() if time != before.get(name)}


def test_a_refusal_stops_no_other_series_of_its_batch(ingested):
    assert len(list(ingested.path.glob("results/batches/ingest_image.*.json"))) == 1
    table = ingested.table("series").query("series != ''").set_index("series")
    assert table.status.to_dict() == {CUT: "refused", A: "ok", B: "ok"}
    assert "cut.png: it is damaged" in table.reason[CUT]
    assert len(written(ingested)) == 9
    assert ingested.pending("ingest") == set()


def test_a_changed_mask_or_image_redoes_only_its_series(own):
    lesion = draw(own.path, "b-mask", 7)
    receipt = own.path / "results/batches/ingest_image.b.json"
    before = receipt.stat().st_mtime_ns
    assert rewritten(own, TABLES) == {(B, "mask"), (B, "overlay")}
    assert receipt.stat().st_mtime_ns == before
    grey = draw(own.path, "b", 8)
    assert rewritten(own, TABLES) == {(B, "image"), (B, "mask"), (B, "overlay")}
    row = own.table("slices").set_index("series").loc[B]
    assert (row.lesion_voxels, row.lesion_mean) == (lesion.sum(), pytest.approx(grey[lesion].mean()))


def test_what_was_deleted_or_damaged_is_made_again_though_no_target_names_it(own):
    shutil.rmtree(own.path / f"results/stores/{A}/image.zarr")
    (own.path / f"results/stores/{B}/image.zarr/pixels/c/0/0/0").unlink()
    (own.path / f"results/overlays/{B}.png").unlink()
    assert rewritten(own, TABLES) == {(A, "image"), (B, "image"), (B, "mask"), (B, "overlay")}


def test_forcing_reaches_the_series_but_not_in_a_dry_run(own):
    assert {"ingest_image", "tabulate_cohort"} <= own.pending(TABLES, "--forcerun", "ingest_image")
    assert len(list(own.path.glob("results/batches/ingest_image/*.json"))) == 3
    store = f"results/stores/{A}/image.zarr"
    assert rewritten(own, TABLES, "--forcerun", store) == {(A, "image")}
    every = {(series, kind) for series in (A, B, CUT) for kind in ("mask", "overlay")}
    assert rewritten(own, TABLES, "--forcerun", "draw_overlay") == every


def test_the_files_of_one_series_are_targets(own):
    shutil.rmtree(own.path / "results")
    targets = [f"results/stores/{A}/image.zarr", f"results/stores/{A}/mask.zarr", f"results/overlays/{B}.png"]
    own.run(*targets)
    assert all((own.path / target).exists() for target in targets)
    assert own.pending(*targets) == set()
    done = own.attempt(f"results/overlays/{'0' * 16}.png")
    assert done.returncode != 0 and f"has no series {'0' * 16}" in done.stdout
