"""The report and the provenance of a finished run."""

import base64
import json
import re
from html.parser import HTMLParser
from importlib.metadata import version

import pandas as pd
import pydicom
import pytest
from decoded import CAN_PRINT, found, printed

from lesionprobe.encoders.catalog import BUILT_IN
from lesionprobe.files.storage import Store
from lesionprobe.files.tables import write_table
from lesionprobe.report.page import MOST_PICTURES, report_page


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, attribute, tag=None):
        return [attrs[attribute] for name, attrs in self.tags if attribute in attrs and tag in (None, name)]


def test_the_report_is_whole_in_one_file(finished):
    results = finished.path / "results"
    page = Page((results / "report.html").read_text(encoding="utf-8"))
    assert page.all("id", "h2") == [
        "next",
        "findings",
        "figures",
        "tables",
        "pictures",
        "left-out",
        "methods",
    ]
    assert all(link.startswith(("data:", "#")) for link in page.all("src") + page.all("href"))
    pictures = [*results.glob("figures/*.png"), *results.glob("overlays/*.png")]
    assert len(page.all("src", "img")) - 1 == len(pictures) == 11 + 4
    (saved,) = (attrs["href"] for _, attrs in page.tags if attrs.get("download") == "auroc.tsv")
    assert base64.b64decode(saved.partition(",")[2]) == (results / "tables/auroc.tsv").read_bytes()
    knn = finished.table("auroc").query("scorer == 'knn' & region == 'all'").groupby("block").auroc.mean()
    assert re.search(rf"{knn.max():.3f} \([^)]*\) at its best block \({knn.idxmax()}\)", page.text)
    assert page.text.index("Synthetic data") < page.text.index("Which encoder") < page.text.index("Gate 1")
    assert f"dinov2-small at block {knn.idxmax()}, which scores" in page.text
    assert "Encoders, from the CT of 4 patients" in page.text
    assert re.findall(r"Figure (\d+)\. ", page.text) == [str(number) for number in range(1, 13)]
    assert "lesionprobe run explorer" in page.text


@pytest.mark.skipif(not CAN_PRINT, reason="Chromium or pdftotext is not on the PATH")
def test_closed_sections_are_printed(finished):
    wanted = {"A backbone passes when", "jackknife", "Findings in full"}
    assert found(wanted, printed(finished.path / "results/report.html")) == wanted


def test_snakemakes_own_report_holds_ours(copy):
    copy.run("--report", str(copy.path / "full.html"))
    html = (copy.path / "full.html").read_text(encoding="utf-8")
    assert "at its best block" in html and "fig1_layer_ablation.pdf" in html


def test_the_provenance_is_that_of_the_run(finished):
    results = finished.path / "results"
    record = json.loads((results / "provenance/depth.json").read_bytes())
    files = (pydicom.dcmread(path, stop_before_pixels=True) for path in results.glob("phantom/**/*.dcm"))
    assert {one["series_uid"] for one in record["series"]} == {file.SeriesInstanceUID for file in files}
    masks = finished.table("slices")
    lesion_slices = (masks.lesion_voxels > 0).sum()
    (judged,) = record["judged"]
    assert judged["n_positive"] >= lesion_slices and judged["n_patients"] == masks.patient.nunique()
    assert judged["n_positive"] + judged["n_negative"] == min(2 * lesion_slices, len(masks)) * 8**2
    assert record["weights"] == {"dinov2-small": BUILT_IN["dinov2-small"].sha256}
    assert (record["seeds"], record["config"]["depth"]["rank"], record["config"]["depth"]["k"]) == (
        [0, 1],
        16,
        10,
    )
    assert record["packages"]["numpy"] == version("numpy")
    attrs = Store(results / "embeddings/dinov2-small/pool000.zarr", "embeddings").attrs
    assert [(one["device"], one["precision"]) for one in record["compute"]] == [
        (attrs["device"], attrs["precision"])
    ]


def test_a_series_without_a_mask_is_listed_as_not_judged(finished, tmp_path):
    series = finished.table("series")
    image = series.index[series.modality == "CT"][0]
    series.loc[image, "labelled"] = False
    write_table(series, tmp_path / "series.tsv")
    given = [tmp_path / "series.tsv", finished.path / "results/tables/claims.tsv"]
    text = Page(report_page(given, [], {}, [], identify=True)).text
    assert "Used without a mask: 1" in text and series.file[image] in text


def test_users_text_stays_text_and_a_large_gallery_is_cut(finished, tmp_path):
    results, text = finished.path / "results", "<script>x</script> {{ 1 }} & [a](b)"
    series = pd.DataFrame({"series": [f"s{number}" for number in range(50)], "labelled": False})
    series = series.assign(patient=text, file=text, reason=text, modality="CT", image_checksum="")
    write_table(series.assign(status=["refused", *["listed"] * 49]), tmp_path / "series.tsv")
    pictures = {"Many": dict.fromkeys(series.series, next(results.glob("overlays/*.png")))}
    given = [tmp_path / "series.tsv", results / "tables/claims.tsv"]
    page = Page(report_page(given, [], pictures, [], identify=True, title=text))
    assert "script" not in dict(page.tags) and page.text.count(text) == 5 + 2 * len(page.all("src"))
    assert "Refused series: 1" in page.text
    assert 12 < len(page.all("src")) <= MOST_PICTURES and f"{len(page.all('src'))} of 50" in page.text
