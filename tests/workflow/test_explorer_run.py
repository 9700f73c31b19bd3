"""The explorer and the heat maps of a finished run."""

import json

import nibabel
import numpy as np

from lesionprobe import Results
from lesionprobe.files.tables import read_table


def test_the_targets_compute_nothing_anew_and_show_the_runs_scores(copy):
    log = copy.run("explorer", "heat_maps", "report")
    assert "rule write_explorer" in log and "rule score_blocks" not in log
    assert 'href="explorer/index.html"' in (copy.path / "results/report.html").read_text(encoding="utf-8")
    text = (copy.path / "results/explorer/data/index.js").read_text()
    index = json.loads(text.removeprefix("received.index(").removesuffix(");"))
    assert [one["name"] for one in index["backbones"]] == ["dinov2-small", "none"] and len(
        index["series"]
    ) == 4
    first = copy.table("depth").iloc[0]
    assert index["backbones"][0]["maps"][0]["auroc"]["all"][0] == round(first.auroc, 3)
    folder = copy.path / "results/heat_maps/dinov2-small"
    row = read_table(folder / "heat_maps.tsv").iloc[0]
    expected = Results(copy.path).scores(row.series, scorer="knn", block=row.block)
    np.testing.assert_array_equal(nibabel.load(folder / row.file).get_fdata().T, expected)
