"""A dry run, which is the check for a user's CI, reaches every rule of a study that has never run."""

import re
import shutil

import pytest
from workdir import ROOT, TINY, Workdir

STUDIES = {"studies": ["depth", "detect", "forecast"], "depth": {"edit_slices": 8}}


def test_the_rule_graph_of_a_fresh_study_runs_from_ingest_to_the_figures(tmp_path):
    graph = Workdir(tmp_path, STUDIES).run(
        "all", "forecast_test", "explorer", "heat_maps", "paper_figure_1", "--rulegraph"
    )
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', graph))
    edges = {(names[start], names[end]) for start, end in re.findall(r"(\d+) -> (\d+)", graph)}
    for chain in (
        "scan_cohort ingest_image ingest_mask tabulate_cohort sample_slices embed score_blocks "
        "evaluate_scores gather_scores plot_depth write_report",
        "ingest_image extract_features predict evaluate_series evaluate_detection plot_detection",
        "scan_visits prepare_patient encode_visits audit_forecast plot_contrasts",
    ):
        assert set(zip(chain.split(), chain.split()[1:], strict=False)) <= edges
    text = "".join(path.read_text() for path in ROOT.glob("rules/*.smk"))
    with_script = set(re.findall(r"^(?:rule|checkpoint) (\w+):\n(?:    .*\n)*    script:", text, re.M))
    # Only the archive, approximate search, a user's or a second backbone, labels and pictures need these.
    assert with_script - set(names.values()) == {
        "download_series",
        "write_terms",
        "compare_backbones",
        "tabulate_search",
        "prepare_weights",
        "fit_held_out_heads",
        "prepare_refiner",
    }


@pytest.mark.parametrize("rule", ["ingest_image", "embed", "extract_features", "prepare_patient"])
def test_a_missing_input_of_a_rule_behind_a_checkpoint_fails(tmp_path, rule):
    workdir = Workdir(tmp_path / "study", STUDIES)
    for name in ("rules", "workflow_scripts", "envs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    workdir.snakefile = shutil.copy(ROOT / "Snakefile", tmp_path)
    for path in tmp_path.glob("rules/*.smk"):
        path.write_text(
            re.sub(rf"(rule {rule}:\n.*\n    input:\n)", r'\1        "absent",\n', path.read_text())
        )
    done = workdir.attempt("--dry-run")
    assert done.returncode != 0 and f"Missing input files for rule {rule}" in done.stdout


def test_a_block_that_the_backbone_lacks_fails(tmp_path):
    done = Workdir(tmp_path, {"backbones": [TINY], "depth": {"cause_block": 4}}).attempt("--dry-run")
    assert done.returncode != 0 and "depth.cause_block names block 4, but 'tiny' has only 3" in done.stdout
