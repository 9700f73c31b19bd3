"""How series are shared among jobs, and what counts as a change of their files."""

import os

import pytest

from lesionprobe.base.errors import InputError
from lesionprobe.files.batches import by_series, fill_batch, plan_batches, read_records
from lesionprobe.files.listing import folder_digest, series_key
from lesionprobe.files.storage import Store


def cohort(count, megabytes):
    return {series_key(str(number)): megabytes for number in range(count)}


@pytest.mark.parametrize(
    ("count", "megabytes", "fewest", "most"),
    [(0, 1, 0, 0), (6, 0.3, 1, 1), (2, 130, 2, 2), (256, 0.3, 4, 8), (20_000, 0.3, 32, 128)],
)
def test_each_series_is_in_one_batch_and_the_batches_pay_for_their_start(count, megabytes, fewest, most):
    plan = plan_batches(cohort(count, megabytes))
    assert sorted(series for members in plan.values() for series in members) == sorted(cohort(count, 0))
    assert fewest <= len(plan) <= most


def test_added_patients_leave_most_batches_as_they_were():
    before, after = (plan_batches(cohort(count, 130)) for count in (1000, 1005))
    assert len(before) > 30
    assert 1 <= sum(after.get(name) != members for name, members in before.items()) <= 5


def test_a_series_is_found_in_its_batch_and_a_lost_store_names_the_batch(tmp_path):
    for name, ids in {"b1": ["9c"], "b0": ["5b", "1a"]}.items():
        fill_batch(tmp_path / name, ids, lambda series, folder: folder.name.upper())
    folders = [tmp_path / "b1", tmp_path / "b0"]
    assert read_records(folders) == {"1a": "1A", "5b": "5B", "9c": "9C"}
    stores = by_series(folders, "image.zarr")
    assert list(stores) == ["1a", "5b", "9c"] and stores["9c"] == tmp_path / "b1/9c/image.zarr"
    with pytest.raises(InputError, match=f"Delete {tmp_path / 'b1'} and run again"):
        Store(stores["9c"], "image")


@pytest.mark.parametrize("swapped", ["{}/mask.nii", "{}"], ids=["files", "folders"])
def test_files_of_one_size_and_time_that_swap_names_are_a_change(tmp_path, swapped):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mask.nii").write_text(name)
        os.utime(tmp_path / name / "mask.nii", (0, 0))
    before, (first, second) = folder_digest(tmp_path), (tmp_path / swapped.format(name) for name in "ab")
    aside = first.rename(tmp_path / "aside")
    second.rename(first)
    aside.rename(second)
    assert folder_digest(tmp_path) != before


def test_compiled_python_does_not_count_as_a_change_of_the_cohort(tmp_path):
    before = folder_digest(tmp_path)
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/scorer.pyc").touch()
    assert folder_digest(tmp_path) == before
    (tmp_path / "1.dcm").touch()
    assert folder_digest(tmp_path) != before
