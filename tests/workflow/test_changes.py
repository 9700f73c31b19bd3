"""Whatever happens to a cohort, its config or its study's folder, a run gives what a fresh run would."""

import hashlib
import os
import random
import shutil

import nibabel
import numpy as np
import pytest
from workdir import TINY, Workdir

from lesionprobe.files.listing import series_key
from lesionprobe.files.storage import Store

FILES = {"source": "files", "images": "{patient}/scan.nii", "masks": "{patient}/mask.nii"}


class Cohort:
    """Volumes whose uncompressed files all have one size and one time."""

    def __init__(self, folder, seed, patients=4, shape=(3, 16, 16), **config):
        self.study, self.shape, self.config = Workdir(folder / "study"), shape, config
        self.path, self.random, self.excluded, self.count = folder / "cohort", random.Random(seed), {}, 0
        for _ in range(patients):
            self.add()

    def write(self, patient, name, values=None):
        rng = np.random.default_rng(self.random.getrandbits(32))
        if values is None:
            values = rng.random(self.shape) < 0.1 if name == "mask" else rng.integers(0, 256, self.shape)
        path = self.path / patient / f"{name}.nii"
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(values.astype(np.uint8).T, np.eye(4)), path)
        os.utime(path, (1e9, 1e9))

    def run(self, *arguments, study=None):
        cohort = FILES | {"path": str(self.path), "exclude": self.excluded}
        (study or self.study).configure({"cohort": cohort, **self.config})
        return (study or self.study).run(*arguments)

    def pick(self, count=1):
        return self.random.sample(
            sorted({path.name for path in self.path.iterdir()} - {*self.excluded}), count
        )

    def add(self):
        self.count += 1
        for name in ("scan", "mask"):
            self.write(f"P{self.count}", name)

    def remove(self):
        shutil.rmtree(self.path / self.pick()[0])
        self.add()

    def correct(self):
        self.write(*self.pick(), self.random.choice(["scan", "mask"]))

    def rename(self):
        self.count += 1
        (self.path / self.pick()[0]).rename(self.path / f"P{self.count}")

    def swap(self):
        first, second = (self.path / patient / "mask.nii" for patient in self.pick(2))
        aside = first.rename(self.path / "aside")
        second.rename(first)
        aside.rename(second)

    def move(self):
        """To a copy that differs in one mask, and in no name, size or time."""
        self.path = shutil.copytree(self.path, self.path.with_name(f"{self.path.name}+"))
        self.write(*self.pick(), "mask")

    def exclude(self):
        self.excluded[self.pick()[0]] = "withdrew"
        self.add()

    def drop_records(self):
        shutil.rmtree(self.study.path / ".snakemake")


def contents(study):
    """Every file that a run leaves, but for its logs and the hidden records."""
    results = study.path / "results"
    return {
        name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in results.rglob("[!.]*")
        if path.is_file() and not (name := path.relative_to(results).as_posix()).startswith("logs/")
    }


CHANGES = ["add", "remove", "correct", "rename", "swap", "move", "exclude"]


@pytest.mark.parametrize("seed", [0])
def test_after_random_changes_ingest_equals_a_fresh_run(tmp_path, seed):
    cohort = Cohort(tmp_path, seed)
    cohort.run("ingest")
    # Each change comes once by itself, so that no other can be what makes the run notice it.
    steps = [*([change] for change in CHANGES), ["drop_records", *cohort.random.sample(CHANGES, 3)]]
    for number, changes in enumerate(cohort.random.sample(steps, len(steps))):
        for change in changes:
            getattr(cohort, change)()
        cohort.run("ingest")
        cohort.run("ingest", study=(fresh := Workdir(tmp_path / f"fresh{number}")))
        assert contents(cohort.study) == contents(fresh), changes
    assert cohort.study.pending("ingest") == set()


PATIENTS, SHAPE = [f"P{number}" for number in range(1, 37)], (3, 32, 32)
DEPTH = {"pool_slices": 8, "rank": 4, "regions": [], "implant_slices": 4, "sweep_slices": 0}
AUROC, FIGURE = "results/tables/auroc.tsv", "results/figures/fig1_layer_ablation.png"


def key(patient):
    return series_key(f"{patient}/scan.nii")


def lesion_in(*indices):
    """A slice's lesion fills one patch."""
    mask = np.zeros(SHAPE, bool)
    mask[list(indices), 8:16, 8:16] = True
    return mask


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """The patients fill several batches, and most of their slices lie beyond the pool."""
    folder, config = tmp_path_factory.mktemp("scored"), {"backbones": [TINY], "input": {"size": 64}}
    cohort = Cohort(folder, 0, len(PATIENTS), SHAPE, depth=DEPTH, **config)
    for patient in PATIENTS:
        cohort.write(patient, "mask", lesion_in(0))
    cohort.run(AUROC, FIGURE)
    return cohort


@pytest.fixture
def cohort(scored, tmp_path):
    """A copy of the study, on the same files."""
    copy = Cohort(tmp_path, 0, 0, SHAPE, **scored.config)
    shutil.copytree(scored.study.path, copy.study.path, dirs_exist_ok=True)
    copy.path = scored.path
    return copy


def written(study, pattern):
    return {path.parent: path.stat().st_mtime_ns for path in study.path.glob(f"results/{pattern}/zarr.json")}


def slices_in(stores):
    return {name for path in stores for name in Store(path, "embeddings").attrs["slices"]}


def lesion_patches(study):
    return study.table("auroc").query("region == 'all'").n_positive.max()


def test_a_corrected_mask_redoes_one_batch_of_masks_and_embeds_no_slice_twice(cohort):
    study, stores, shards = cohort.study, "stores/*/*/*/*.zarr", "embeddings/tiny/*0.zarr"
    before, embedded = written(study, stores) | written(study, shards), slices_in(written(study, shards))
    patient = next(name for name in PATIENTS if f"{key(name)}:2" not in embedded)
    # A label leaves the files that other tests share as they are.
    (study.path / "labels" / patient).mkdir(parents=True)
    corrected = nibabel.Nifti1Image(lesion_in(0, 2).astype(np.uint8).T, np.eye(4))
    nibabel.save(corrected, study.path / f"labels/{patient}/scan_outline.nii.gz")
    log = cohort.run(AUROC)
    assert lesion_patches(study) == len(PATIENTS) + 1
    after = written(study, stores) | written(study, shards)
    (batch,) = {path.parents[1] for path in after if after[path] != before.get(path)}
    assert batch.parent.name == "masks" and len(list(batch.parent.iterdir())) > 1
    new = slices_in([study.path / "results/embeddings/tiny/extra001.zarr"])
    assert f"{key(patient)}:2" in new and not new & embedded

    results = study.path / "results"
    assert not (study.path / FIGURE).exists() and "now in results/outdated: figures/fig1" in log
    assert (results / "outdated/figures/fig1_layer_ablation.png").exists()
    cohort.run(FIGURE)
    assert (study.path / FIGURE).exists() and not (results / "outdated").exists()


def test_nothing_of_a_patient_who_withdrew_stays_though_only_ingest_runs(cohort):
    def traces():
        files = [path for path in (cohort.study.path / "results").rglob("*") if "logs" not in path.parts]
        name = key("P7")
        return [
            path
            for path in files
            if name in path.name or (path.is_file() and name.encode() in path.read_bytes())
        ]

    assert {"stores", "overlays", "embeddings", "scores", "tables"} <= {
        path.relative_to(cohort.study.path).parts[1] for path in traces()
    }
    shutil.rmtree(cohort.study.path / ".snakemake")
    (drafts := cohort.study.path / "results/review/drafts").mkdir(parents=True)
    (drafts / f"{key('P7')}.json").write_text("{}")
    cohort.excluded["P7"] = "withdrew"
    assert "has left the study" in cohort.run("ingest")
    assert traces() == []


def test_a_setting_counts_after_the_records_are_lost_or_its_job_has_failed(cohort):
    def control():
        return cohort.study.table("auroc").query("scorer == 'pixel_knn'").auroc.tolist()

    assert cohort.study.pending(AUROC) == set()
    before, bank = control(), cohort.study.path / "results/embeddings/none/pool000.zarr/zarr.json"
    cohort.config = cohort.config | {"depth": DEPTH | {"k": 1}}
    whole = bank.read_bytes()
    bank.write_text("damaged")
    with pytest.raises(AssertionError, match="is damaged"):
        cohort.run(AUROC, "--until", "score_controls")
    bank.write_bytes(whole)
    assert "score_controls" in cohort.study.pending(AUROC)
    cohort.run(AUROC)
    assert control() != before
    shutil.rmtree(cohort.study.path / ".snakemake")
    assert {"embed", "score_blocks", "evaluate_scores"} <= cohort.study.pending(AUROC)


def test_deleting_all_output_leaves_no_store_even_after_a_change(cohort):
    cohort.excluded["P7"] = "withdrew"
    cohort.run("--delete-all-output")
    left = [path for path in (cohort.study.path / "results").rglob("[!.]*") if path.is_file()]
    assert [path for path in left if path.suffix != ".log"] == []
