"""Text that is burnt into a DICOM image reaches no picture that is shown."""

import base64
import io

import numpy as np
import pandas as pd
import pytest
from dicom_factory import Scan, Study, item, named_uid, new_file, save
from PIL import Image as Pictures
from predicted import predicted
from pydicom import uid

from lesionprobe.anatomy.slices import Slice
from lesionprobe.anatomy.ultrasound.ultrasound_anatomy import Ultrasound
from lesionprobe.detection.exports.contact_sheet import draw_contact_sheet
from lesionprobe.detection.postprocessing.candidates import COLUMNS, Candidates
from lesionprobe.evaluation.depth.examples import read_examples
from lesionprobe.explorer.shown_series import ShownSeries
from lesionprobe.imaging.pictures import Scaling, shown_slice
from lesionprobe.imaging.preview import preview
from lesionprobe.ingest.checks.guards import warnings_in

SCALING = Scaling("window", (0, 255))
SPECKLE = np.random.default_rng(0).integers(40, 200, (2, 64, 64))


def region(top=16, left=8, bottom=63, right=55, form=1, content=1):
    corners = {"MinY0": top, "MinX0": left, "MaxY1": bottom, "MaxX1": right}
    bounds = {f"RegionLocation{name}": value for name, value in corners.items()}
    return item(RegionSpatialFormat=form, RegionDataType=content, **bounds)


def ingested(study, values=SPECKLE, flag=None, regions=()):
    uids = {"SeriesInstanceUID": named_uid("US"), "SOPInstanceUID": named_uid("US", 1)}
    dataset = new_file(uid.UltrasoundMultiFrameImageStorage, PatientID="A", Modality="US", **uids)
    dataset.set_pixel_data(values.astype(np.uint8), "MONOCHROME2", 8, generate_instance_uid=False)
    dataset.BurnedInAnnotation, dataset.SequenceOfUltrasoundRegions = flag, list(regions)
    save(dataset, study.folder / "cine")
    return study.ingest()


def every_picture(found):
    """The overlay's, Figure 5's, the explorer's and the contact sheet, each of the last frame."""
    image, series = found.image(), found.row().series
    paths = [found.results / series / f"{kind}.zarr" for kind in ("image", "mask")]
    row = pd.DataFrame({"patient": ["A"], "series": series, "slice_index": 1})
    (example,) = read_examples(row, *({series: path} for path in paths), SCALING)
    shown = ShownSeries(series, paths[0], None, None, pd.DataFrame(), {}, SCALING, 64).slice(1, deep=True)
    jpeg = shown["picture"]["url"].partition(",")[2]
    table = pd.DataFrame(dict.fromkeys(COLUMNS, 1), index=[0]).assign(passes=True)
    sheet = found.results / "sheet.png"
    candidates = Candidates(table, [np.array([[1, 30, 30]])])
    prediction = predicted(image, np.zeros((image.grid.shape[0], 256, 256)), Ultrasound.traits)
    vars(prediction).update(candidates=candidates, limits=SCALING.limits(image))
    draw_contact_sheet(prediction, sheet)
    drawn = (np.asarray(Pictures.open(file)) for file in (io.BytesIO(base64.b64decode(jpeg)), sheet))
    return [preview(*paths, 64, SCALING).picture, example.picture, *drawn]


@pytest.mark.parametrize(
    ("flag", "regions", "hidden"),
    [("YES", [region()], True), (None, [region()], True), ("YES", [], True), (None, [], False)],
)
@pytest.mark.slow
def test_no_picture_depends_on_the_text(tmp_path, flag, regions, hidden):
    written = SPECKLE.copy()
    written[:, 12:16, ::2] = 255
    first, second = (
        every_picture(ingested(Study(tmp_path / name), values, flag, regions))
        for name, values in (("plain", SPECKLE), ("written", written))
    )
    assert [np.array_equal(*pair) for pair in zip(first, second, strict=True)] == [hidden] * 4


@pytest.mark.parametrize(
    ("flag", "regions", "boxes"),
    [
        ("NO", [region()], [np.s_[16:, 8:56]]),
        ("YES", [region(right=20), region(left=40, right=900)], [np.s_[16:, 8:21], np.s_[16:, 40:]]),
        ("YES", [region(), region(0, 0, 9, 63, form=5), region(0, 0, 63, 3, content=13)], [np.s_[16:, 8:56]]),
        (None, [region(form=2)], [np.s_[16:, 8:56]]),
        ("YES", [region(0, 0, 63, 63)], []),
        ("yes", [region(top=70, bottom=90), item(RegionSpatialFormat=1)], []),
        ("NO", [region(0, 0, 63, 63)], [np.s_[:]]),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value for VR CS")
def test_exactly_the_regions_are_shown_and_the_store_keeps_every_pixel(study, flag, regions, boxes):
    found, expected = ingested(study, SPECKLE, flag, regions), np.zeros((64, 64))
    for box in boxes:
        expected[box] = SPECKLE[1][box] / 255
    np.testing.assert_allclose(shown_slice(found.image(), 1, (0, 255)), expected, atol=1e-6)
    np.testing.assert_array_equal(found.values(), SPECKLE)
    assert len(warnings_in(found.series)) == (flag in ("YES", "yes"))


def test_the_field_lies_in_the_regions_and_a_changed_region_redoes_what_was_made(tmp_path):
    images = [
        ingested(Study(tmp_path / name), flag="YES", regions=regions).image()
        for name, regions in (("with", [region()]), ("without", []))
    ]
    bounded, free = (Ultrasound().regions(Slice.of(image, 0, (0, 255), 64))["field"] for image in images)
    inside = bounded[64:, 32:224]
    assert inside.mean() > 0.95 and inside.sum() == bounded.sum() and free.mean() > 0.95
    assert images[0].content_checksum != images[1].content_checksum


def test_of_a_volume_only_the_slice_that_admits_text_is_black(study):
    scan = Scan(shape=(4, 8, 8), spacing=(1, 1))
    scan.slices[2].BurnedInAnnotation = "YES"
    study.add(scan)
    image = study.ingest().image()
    assert [shown_slice(image, index, (-1000, 1000)).any() for index in range(4)] == [True, True, False, True]
