"""An outline comes back through ingest as the very voxels that were written, in every form."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from dicom_factory import Scan, ingest
from own_anatomy import save
from PIL import Image as Pictures
from predicted import exported, predicted

from lesionprobe.anatomy.protocol import Traits
from lesionprobe.detection.exports.outcomes import gather_outlines, write_outcome
from lesionprobe.detection.exports.outline_export import write_outline
from lesionprobe.detection.postprocessing.outlines import Thresholds, outline_on
from lesionprobe.explorer.heat_map_files import write_heat_maps
from lesionprobe.imaging.images import open_image
from lesionprobe.imaging.masks import MaskSettings, open_mask
from lesionprobe.imaging.view import View
from lesionprobe.ingest.finding.cohort_entries import write_entries
from lesionprobe.ingest.finding.cohort_files import match_files
from lesionprobe.ingest.ingest_image import ingest_image
from lesionprobe.ingest.ingest_mask import ingest_mask
from lesionprobe.scoring.scores import Scores

# A bright block off every axis of symmetry, which is what gets outlined.
VALUES = np.random.default_rng(0).integers(0, 60, (3, 40, 56)).astype(np.uint8)
VALUES[:2, 8:16, 32:48] = 250


def read(data, images, masks=None):
    write_entries(
        match_files(data, images, masks).entries, data, data.parent / "out/cohort.json", origin=data
    )
    (manifest,), out = (data.parent / "out").glob("*.image.json"), data.parent / "out"
    ingest_image(manifest, out / "image.zarr")
    ingest_mask(
        str(manifest).replace(".image.", ".mask."), out / "image.zarr", out / "mask.zarr", MaskSettings()
    )
    image = open_image(out / "image.zarr")
    return image, open_mask(out / "mask.zarr", image).lesion_voxels()


def give_back(image, data, outline=None):
    """Outline what is bright, and lay the files beside the images."""
    bright = np.stack([image.read(index) > 150 for index in range(image.grid.shape[0])])
    outline, folder = bright if outline is None else outline, data.parent / "series"
    folder.mkdir()
    files, note = write_outline(image, outline, Traits(), folder)
    assert not note
    write_outcome(folder, "ok", "", outlines=files)
    gather_outlines({"one": folder}, data)
    return outline


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data/deep").mkdir(parents=True)
    return tmp_path / "data"


@pytest.mark.parametrize(("ending", "turn"), [(".png", 1), (".jpg", 3), (".jpg", 6), (".bmp", 1)])
def test_a_picture_gets_a_png_that_fits_it_as_stored_and_as_shown(data, ending, turn):
    tags = Pictures.Exif()
    tags[0x0112] = turn
    Pictures.fromarray(VALUES[0]).save(data / f"deep/ü 1.2{ending}", exif=tags, quality=100)
    outline = give_back(read(data, f"**/{{patient}}{ending}")[0], data)
    np.testing.assert_array_equal(Pictures.open(data / "deep/ü 1.2_outline.png"), 255 * (VALUES[0] > 150))
    np.testing.assert_array_equal(
        read(data, f"**/{{patient}}{ending}", "**/{patient}_outline.png")[1], outline
    )


def test_a_stack_gets_a_png_for_each_slice(data):
    for number, one in zip((9, 10, 11), VALUES, strict=True):
        Pictures.fromarray(one).save(data / f"deep/p_{number}.tif")
    give_back(read(data, "**/{patient}_{slice}.tif")[0], data)
    again = read(data, "**/{patient}_{slice}.tif", "**/{patient}_{slice}_outline.png")[1]
    np.testing.assert_array_equal(again, VALUES > 150)


def test_a_tiff_of_many_pages_gets_one_too(data):
    first, *rest = map(Pictures.fromarray, VALUES)
    first.save(data / "p.tiff", save_all=True, append_images=rest)
    give_back(read(data, "{patient}.tiff")[0], data)
    np.testing.assert_array_equal(read(data, "{patient}.tiff", "{patient}_outline.tif")[1], VALUES > 150)


@pytest.mark.parametrize(("orientation", "ending"), [("LPS", ".nii"), ("ASL", ".nii"), ("RIA", ".nrrd")])
def test_a_volume_gets_a_nifti_with_its_own_axes_and_header(data, orientation, ending):
    source = sitk.ReadImage(save(VALUES, data / f"p{ending}", orientation))
    outline = give_back(read(data, f"{{patient}}{ending}")[0], data)
    written = sitk.ReadImage(data / "p_outline.nii.gz")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(written), sitk.GetArrayFromImage(source) > 150)
    assert written.IsSameImageGeometryAs(source)
    if ending == ".nii":
        np.testing.assert_allclose(
            *(nibabel.load(data / name).affine for name in ("p.nii", "p_outline.nii.gz"))
        )
    np.testing.assert_array_equal(read(data, f"{{patient}}{ending}", "{patient}_outline.nii.gz")[1], outline)


@pytest.mark.parametrize("empty", [False, True])
@pytest.mark.slow
def test_dicom_gets_a_seg(data, empty):
    scan = Scan(shape=VALUES.shape, axes=(-1, 0, 0, 0, -1, 0))
    scan.values[:] = VALUES
    scan.slices = [scan._slice(index) for index in range(3)]
    scan.write(data / "deep")

    def stores():
        ingest(data, data.parent / "out", labels=data.parent / "labels")
        (path,) = data.parent.glob("out/*/image.zarr")
        return open_image(path), open_mask(path.with_name("mask.zarr"), open_image(path))

    outline = give_back(stores()[0], data, np.zeros(VALUES.shape, bool) if empty else None)
    assert not stores()[1].labelled
    (data.parent / "labels").mkdir()
    next(data.rglob("*_outline.dcm")).rename(data.parent / "labels/any.dcm")
    mask = stores()[1]
    assert mask.labelled and [one.label for one in mask.annotations] == ["labels/Lesion"]
    np.testing.assert_array_equal(mask.lesion_voxels(), outline)


def test_two_outlines_of_one_name_are_both_kept_and_none_leaves_the_folder(data):
    Pictures.fromarray(VALUES[0]).save(data / "p.png")
    image, folders = read(data, "{patient}.png")[0], {}
    for number, name in enumerate(["../../p.png", "/P.jpg"]):
        image.source["files"], folders[name] = [name], data.parent / f"series{number}"
        folders[name].mkdir()
        files, _ = write_outline(image, VALUES[:1] > 150 * number, Traits(), folders[name])
        write_outcome(folders[name], "ok", "", outlines=files)
    first = gather_outlines(folders, data.parent / "all")
    assert {data.parent / "all" / path for path in first.values()} == set(
        (data.parent / "all").rglob("*.png")
    )
    assert len({path.casefold() for path in first.values()}) == 2


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "PLS"])
def test_an_outline_lies_on_what_the_map_shows_however_the_slice_is_stored(data, orientation):
    save(VALUES, data / "p.nii", orientation)
    image = read(data, "{patient}.nii")[0]
    bright = np.stack([image.read(index) > 150 for index in range(3)])
    maps = np.stack([View.of(image.grid).picture(one, 256) for one in bright])
    maps[:, 200:204, 100:104] = 0.9  # a weaker part
    np.testing.assert_array_equal(outline_on(image, maps, Thresholds(0.5, 0.5)), bright)
    assert (outline_on(image, maps, Thresholds(0.5)) & ~bright).any()
    # With a background, a generous outline is trimmed to what is dense.
    wide = np.maximum(maps, np.roll(maps, 12, axis=2)) * (maps != np.float32(0.9))
    np.testing.assert_array_equal(outline_on(image, wide, Thresholds(0.5, 0.5), background=0), bright)


def two_forms(path, codes, unit, values):
    """As a registration leaves a file: its sform is turned, and 37 mm from its qform."""
    file = nibabel.Nifti1Image(values.T, None)
    scanner = nibabel.affines.from_matvec(np.diag([-0.8, 0.9, 3]), [20, -30, 5])
    moved = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1), [37, 0, 0]) @ scanner
    file.set_qform(scanner, codes[0])
    file.set_sform(moved, codes[1])
    file.header.set_xyzt_units(unit)
    nibabel.save(file, path)


@pytest.mark.parametrize(
    ("codes", "unit", "values"),
    [
        *((codes, "mm", VALUES) for codes in [(1, 2), (1, 1), (2, 4), (1, 0), (0, 2), (0, 0)]),
        ((1, 2), "micron", VALUES),
        ((1, 2), "mm", VALUES[0]),
    ],
)
@pytest.mark.slow
def test_every_nifti_lies_on_its_image_whichever_form_a_reader_takes(data, codes, unit, values):
    two_forms(data / "p.nii", codes, unit, values)
    image, out = read(data, "{patient}.nii")[0], data.parent / "export"
    count = image.grid.shape[0]
    maps = np.stack([View.of(image.grid).picture(image.read(index) > 150, 256) for index in range(count)])
    exported(predicted(image, maps, Traits()), out)
    scores = Scores(pd.DataFrame({"patient": "p", "series": ["p"], "slice_index": 0}), 256)
    scores.add("knn", 1, maps[0, ::16, ::16])
    (heat,) = write_heat_maps(scores, [("knn", 1)], {"p": image.path}, out).file
    source = nibabel.load(data / "p.nii")
    for name in ("outline.nii.gz", "candidates.nii.gz", "probability.nii.gz", heat):
        assert sitk.ReadImage(out / name).IsSameImageGeometryAs(sitk.ReadImage(data / "p.nii")), name
        file = nibabel.load(out / name)
        for form in ("get_qform", "get_sform"):
            np.testing.assert_equal(*(getattr(one, form)(coded=True) for one in (file, source)))
        if name != heat:
            np.testing.assert_array_equal(file.get_fdata() > 0.5, values.T > 150)
    (out / "outline.nii.gz").rename(data / "p_mask.nii.gz")
    assert read(data, "{patient}.nii", "{patient}_mask.nii.gz")[1].sum() == (values > 150).sum()
