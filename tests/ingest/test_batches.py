"""How series are shared among jobs, and which of them a job makes."""

import pytest

from lesionprobe.base.errors import InputError
from lesionprobe.files.batches import Batch, forget, plan_batches, read_records, run_batch, series_files
from lesionprobe.files.listing import folder_digest, series_key


def cohort(count, seconds):
    return {series_key(str(number)): seconds for number in range(count)}


@pytest.mark.parametrize(
    ("count", "seconds", "fewest", "most"),
    [(0, 1, 0, 0), (12, 0.05, 1, 1), (2, 5, 2, 2), (256, 0.05, 2, 4), (20_000, 0.05, 16, 64)],
)
def test_each_series_is_in_one_batch_and_the_batches_pay_for_their_start(count, seconds, fewest, most):
    plan = plan_batches(cohort(count, seconds), 2)
    assert sorted(series for members in plan.values() for series in members) == sorted(cohort(count, 0))
    assert fewest <= len(plan) <= most


def test_added_patients_leave_most_batches_as_they_were():
    before, after = (plan_batches(cohort(count, 2), 2) for count in (1000, 1005))
    assert len(before) > 30
    assert 1 <= sum(after.get(name) != members for name, members in before.items()) <= 5


class Step:
    """Writes each series' recipe into a folder, and notes the calls."""

    def __init__(self, results):
        self.results, self.recipes, self.failing = results, {"1a": 1, "5b": 1, "9c": 1}, set()

    def receipt(self, name="b"):
        return self.results / f"batches/step.{name}.json"

    def run(self, name="b", only=None):
        batch, made = Batch(series=dict.fromkeys(only or self.recipes, ""), files=["out/{series}"]), []

        def make(series):
            (folder,) = series_files(self.receipt(), batch, series)
            folder.mkdir(exist_ok=True)
            (folder / "chunk").write_text(f"made with {self.recipes[series]}")
            if series in self.failing:
                raise InputError(f"{series} is bad")
            made.append(series)
            return self.recipes[series]

        run_batch(self.receipt(name), batch, self.recipes.get, make)
        return made


@pytest.fixture
def step(tmp_path):
    step = Step(tmp_path)
    assert step.run() == ["1a", "5b", "9c"]
    return step


def test_only_a_changed_or_forgotten_series_is_made_again(step):
    (step.results / "out/1a/.snakemake_timestamp").touch()
    assert step.run() == []
    step.recipes["5b"] = 2
    forget(step.receipt(), "9c")
    assert step.run() == ["5b", "9c"]
    assert read_records([step.receipt()]) == {"1a": 1, "5b": 2, "9c": 1}


def test_a_lost_or_cut_file_is_made_again(step):
    (step.results / "out/1a/chunk").unlink()
    (step.results / "out/9c/chunk").write_text("made")
    assert step.run() == ["1a", "9c"]


def test_a_failure_stops_no_other_series_and_leaves_nothing_that_passes_as_current(step):
    step.recipes, step.failing = dict.fromkeys(step.recipes, 2), {"1a"}
    with pytest.raises(InputError, match="1a is bad"):
        step.run()
    assert not step.receipt().exists()
    step.recipes["1a"], step.failing = 1, set()  # Back to the recipe of its last stamp.
    assert step.run() == ["1a"]


def test_batches_that_are_cut_anew_keep_the_work_and_drop_the_old_receipt(step):
    assert step.run("b0", ["1a", "5b"]) == step.run("b1", ["9c"]) == []
    assert sorted(step.results.glob("batches/*.json")) == [step.receipt("b0"), step.receipt("b1")]


def test_compiled_python_does_not_count_as_a_change_of_the_cohort(tmp_path):
    before = folder_digest(tmp_path)
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/scorer.pyc").touch()
    assert folder_digest(tmp_path) == before
    (tmp_path / "1.dcm").touch()
    assert folder_digest(tmp_path) != before
