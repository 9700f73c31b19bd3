"""Each figure is drawn once at one column, with a user's awkward text among its names."""

from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from drawn import DETECTORS, draw, figures, illegible
from matplotlib.colors import to_hex

from lesionprobe.base.errors import InputError
from lesionprobe.figures.page import Page
from lesionprobe.figures.settings import FigureSettings
from lesionprobe.files.tables import read_table
from lesionprobe.scoring.scorer_names import plain_name

pytestmark = pytest.mark.xdist_group("figures")

AWKWARD = "_my$vit_1$<b>-with-a-long-name"
FIGURES = figures(["dinov2-base", AWKWARD])
# Numbers that are not a position of their own on an axis.
NOT_PLACED = ["block", "labelled", "components", "kept", "false_positives", "sd", "cpm", "n_nodules"]


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    """By name: the page, its texts, and the table that was saved beside it."""
    folder, made = tmp_path_factory.mktemp("figures"), {}

    def get(name):
        if name not in made:
            outputs = [folder / f"{name}.rgba", folder / f"{name}.tsv"]  # Raw pixels spare the compression.
            made[name] = *draw(FIGURES[name], outputs, FigureSettings(85)), read_table(outputs[1])
            outputs[0].unlink()
        return made[name]

    return get


def on_the_axes(page):
    found = []
    for axes in page.axes:
        found += [np.ravel(line.get_xydata()) for line in axes.lines]
        found += [path.vertices.ravel() for own in axes.collections for path in own.get_paths()]
        found += [[bar.get_height() for bar in axes.patches]]
    return np.concatenate(found)


def numbers(tables):
    values = np.concatenate([table.select_dtypes("number").to_numpy(float).ravel() for table in tables])
    return np.unique(values[np.isfinite(values)])


def among(values, others):
    """Tables keep eight digits."""
    return np.isclose(values[:, None], others, rtol=6e-8, atol=0).any(axis=1)


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.slow
def test_one_column_is_legible(drawing, name):
    page, texts, _ = drawing(name)
    assert len(texts) > 10 and illegible(page, texts) == []
    assert page.get_figwidth() * 25.4 == pytest.approx(85)
    for axes in page.axes:
        shown = [label for label in axes.get_xticklabels() if label in texts]
        assert len(shown) != 1, "one tick gives no scale"


def test_the_check_sees_each_fault(drawing):
    page, texts, _ = drawing("fig13")
    (one, box), (other, _) = list(texts.items())[:2]
    assert illegible(page, {one: box, other: box})[-1].startswith("overlap")
    assert illegible(page, {one: box.translated(page.bbox.width, 0)})[0].startswith("cut off")
    assert illegible(page, {one: page.axes[0].bbox})[0].startswith("on a panel")
    assert illegible(page, {one: box}, least_pt=9)[0].startswith("small")


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "fig5"])
@pytest.mark.slow
def test_the_table_holds_what_is_drawn_and_no_more(drawing, name):
    page, _, points = drawing(name)
    placed, listed = np.unique(on_the_axes(page)), numbers([points.drop(columns=NOT_PLACED, errors="ignore")])
    assert len(listed) and among(listed, placed).all()
    given = [own for own in FIGURES[name][1:] if isinstance(own, pd.DataFrame)]
    given += FIGURES[name][2].values() if name == "comparison" else []
    measured = numbers(given) * (1000 if name == "fig8" else 1)
    measured = measured[measured.round(3) != measured]  # Round numbers are also places of classes.
    assert among(np.intersect1d(measured, placed), listed).all()


def test_the_points_of_the_depth_figure_keep_their_names(drawing):
    (_, depth), points = FIGURES["fig1"], drawing("fig1")[2]
    keys = ["backbone", "region", "scorer", "block"]
    both = points.merge(depth, on=keys, suffixes=("", "_given"))
    assert len(both) == 2 * 2 * 3 * 12 and np.allclose(both.auroc, both.auroc_given)
    assert set(both.scorer) == {"knn", "MyScorer", "supervised"}
    assert set(points.scorer[points.ci_low.notna()]) == {"knn"}  # It alone has a band.
    strongest = depth[(depth.block == 0) & (depth.region != "body")].groupby("region").auroc.max()
    levels = points[points.block.isna()]
    assert len(levels) == 2 * 2 and np.allclose(levels.auroc, levels.region.map(strongest))


@pytest.mark.slow
def test_a_paper_can_choose_and_rename_curves_and_regions_and_drop_the_title(tmp_path):
    names = {"knn": "nearest $k$", "lung": "Lung", "dinov2-base": "DINOv2"}
    settings = FigureSettings(85, title=False, curves=["knn", "dark"], regions=["body", "lung"], names=names)
    page, texts = draw(FIGURES["fig1"], [tmp_path / "one.rgba", tmp_path / "one.tsv"], settings)
    words, points = {text.get_text() for text in texts}, read_table(tmp_path / "one.tsv")
    assert {"nearest $k$", "dark", "(a) in the body", "(b) Lung", "(d)", "DINOv2"} <= words
    assert not any("Cohort" in one or "knn" in one for one in words) and illegible(page, texts) == []
    assert set(zip(points.scorer, points.region, strict=True)) == set(
        product(["knn", "dark"], ["body", "lung"])
    )
    assert page.axes[0].get_ylim()[0] < 0.1  # A control that is asked for is never off the scale.
    with pytest.raises(InputError, match=r"figures\.regions names nothing .* all, body, lung"):
        draw(FIGURES["fig1"], [], FigureSettings(regions=["lugn"]))


def test_the_backbones_share_a_panel_and_invariance_has_its_own(drawing):
    whole, _, invariance, _ = drawing("fig6")[0].axes
    assert [len(axes.lines) for axes in (whole, invariance)] == [2 + 1, 2]
    assert (whole.get_ylabel(), invariance.get_ylabel()) == ("AUROC", "flip invariance")


def test_the_label_curve_has_only_the_strongest_control_and_never_the_detector_as_one(drawing):
    rows = FIGURES["fig13"][2].query("region == 'all' & detector != 'default'")
    assert drawing("fig13")[2].detector.dropna().tolist() == [rows.detector[rows.dice.idxmax()]]


@pytest.mark.slow
def test_the_heat_maps_list_their_panels_and_hold_the_best_block(drawing):
    page, texts, panels = drawing("fig5")
    own = panels[panels.patient == "=LIDC-IDRI-0001"].fillna(0)
    assert own.block.tolist() == [0, 1, 2, 3, 6, 9, 10, 12]
    assert own[own.best][["block", "lowest", "highest"]].to_numpy().tolist() == [[10, 10, 73]]
    assert len(panels) == len(page.axes) - 1 == 4 * 8 and "007" in set(panels.patient)
    assert {"block 10 (best)", "$a_1$ <b>"} <= {text.get_text().replace("\n", " ") for text in texts}


def test_each_detector_has_its_own_colour_and_marker():
    with mock.patch.object(Page, "arrange", autospec=True) as arrange:
        FIGURES["fig9"][0](*FIGURES["fig9"][1:], [], settings=FigureSettings(curves=DETECTORS))
    lines = arrange.call_args.args[0].axes[2].lines
    assert [line.get_label().partition(",")[0] for line in lines] == list(map(plain_name, DETECTORS))
    assert len({to_hex(line.get_color()) for line in lines}) == len(DETECTORS)
    assert len({line.get_marker() for line in lines}) == len(DETECTORS)


def test_a_size_class_without_lesions_is_left_out(tmp_path):
    plot, detection, froc, sizes = FIGURES["fig9"]
    sizes = sizes.assign(n_nodules=np.where(sizes["size"] == "30 mm or more", 40, 0))
    plot(detection, froc, sizes, [tmp_path / "fig9.tsv"])
    assert set(read_table(tmp_path / "fig9.tsv")["size"].dropna()) == {"30 mm or more"}
