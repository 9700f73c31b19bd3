"""COCO, LabelMe, Pascal VOC and nnU-Net, against shapes whose pixels are known or that pycocotools fills."""

import base64
import io
import json

import nibabel
import numpy as np
import pytest
import yaml
from dicom_factory import ingest
from matplotlib.path import Path as Polygon
from PIL import Image
from pycocotools import mask as coco_masks

from lesionprobe.base.errors import InputError
from lesionprobe.cli import main
from lesionprobe.evaluation.detector.outline_dice import counted, evaluated_patients
from lesionprobe.evaluation.patch_masks import slice_labels
from lesionprobe.ingest.annotations import documents

ROWS, COLUMNS = np.mgrid[:48, :64]
BLOCK = (ROWS >= 10) & (ROWS < 22) & (COLUMNS >= 30) & (COLUMNS < 46)
CORNERS = [[30, 10], [46, 10], [46, 22], [30, 22]]
STAR = [[8.2, 30.1], [20.7, 33.3], [29.1, 25.6], [27.4, 38.9], [35.3, 45.2], [12.6, 44.4]]
IN_STAR = Polygon(STAR).contains_points(np.c_[COLUMNS.ravel(), ROWS.ravel()] + 0.5).reshape(ROWS.shape)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def pictures(data, *names, **options):
    for name in names:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(list(name.encode()))
        Image.fromarray(rng.integers(0, 256, ROWS.shape, np.uint8)).save(data / name, **options)


def labelme(*shapes, **more):
    listed = [
        {"label": label, "shape_type": kind, "points": points, **dict(*rest)}
        for label, kind, points, *rest in shapes
    ]
    return json.dumps(
        {"shapes": listed, "imagePath": "..\\a.png", "imageHeight": 48, "imageWidth": 64} | more
    )


def coco(drawn, size=(48, 64)):
    """`drawn` has each image's annotations."""
    images = [
        {"id": at, "file_name": name, "height": size[0], "width": size[1]} for at, name in enumerate(drawn)
    ]
    annotations = [
        {"image_id": at, "category_id": 1} | one for at, own in enumerate(drawn.values()) for one in own
    ]
    categories = [{"id": 1, "name": "tumour"}, {"id": 2, "name": "liver"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def voc(box=(31, 11, 46, 22), size=(64, 48)):
    corners = "".join(
        f"<{tag}>{at}</{tag}>" for tag, at in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return (
        f"<annotation><filename>renamed.jpg</filename><size><width>{size[0]}</width><height>{size[1]}</height>"
        f"</size><object><name>tumour</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def png(values):
    Image.fromarray(values).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def read(data, images, masks=None, **settings):
    return ingest(data, data.parent / "out", patterns=(images, masks), **settings)


def one(data, text, ending=".json", **settings):
    pictures(data, "a.png")
    (data / f"a{ending}").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(data, "{patient}.png", f"{{patient}}{ending}", **settings)


def voxels(found):
    rows = found.series.query("series != ''")
    return {
        row.series_uid: "refused" if row.status != "ok" else row.lesion_voxels
        for row in rows.fillna(-1).itertuples()
    }


PACKED = coco_masks.encode(np.asfortranarray(IN_STAR, np.uint8))["counts"].decode()
RUNS = np.diff(np.flatnonzero(np.diff(IN_STAR.T.ravel(), prepend=False)), prepend=0, append=IN_STAR.size)
POLYGON = {"segmentation": [np.ravel(CORNERS).tolist()]}
DRAWN = {
    "polygon": (labelme(("t", "polygon", STAR)), IN_STAR, False),
    "no type": (labelme(("t", None, CORNERS)), BLOCK, False),
    "circle": (
        labelme(("t", "circle", [[20, 20], [23, 24]])),
        np.hypot(ROWS - 19.5, COLUMNS - 19.5) <= 5,
        False,
    ),
    "bitmap": (
        labelme(("t", "mask", [[30, 10], [45, 21]], {"mask": png(np.ones((12, 16), np.uint8))})),
        BLOCK,
        False,
    ),
    "hole": (
        labelme(("t", "polygon", CORNERS), ("_background_", "rectangle", [[0, 0], [40, 48]])),
        BLOCK & (COLUMNS >= 40),
        False,
    ),
    "rectangle from its far corner": (labelme(("t", "rectangle", CORNERS[::-2])), BLOCK, True),
    "utf-16": (labelme(("ü", "polygon", STAR)).encode("utf-16"), IN_STAR, False),
    "nothing": (labelme(), BLOCK & False, False),
    "two parts": (
        coco({"a.png": [{"segmentation": [np.ravel(CORNERS).tolist(), np.ravel(STAR).tolist()]}]}),
        BLOCK | IN_STAR,
        False,
    ),
    "twice": (coco({"b.png": [{"bbox": [0, 0, 9, 9]}], "C:\\x\\A.PNG": [POLYGON, POLYGON]}), BLOCK, False),
    "packed runs": (
        coco({"a.png": [{"segmentation": {"size": [48, 64], "counts": PACKED}, "iscrowd": 1}]}),
        IN_STAR,
        False,
    ),
    "runs": (
        coco({"a.png": [{"segmentation": {"size": [48, 64], "counts": RUNS.tolist()}}]}),
        IN_STAR,
        False,
    ),
    "bbox": (coco({"a.png": [{"segmentation": [], "bbox": [30, 10, 16, 12]}]}), BLOCK, True),
    "voc": (voc(), BLOCK, True),
}


@pytest.mark.parametrize("name", DRAWN)
@pytest.mark.slow
def test_a_shape_gives_the_pixels_whose_centres_it_holds_and_a_box_stays_a_box(data, name):
    text, expected, boxed = DRAWN[name]
    found = one(data, text, ".xml" if name == "voc" else ".json")
    np.testing.assert_array_equal(found.readers()[0], expected)
    assert found.row().labelled and found.row().boxed == found.mask().boxed == boxed
    assert len(evaluated_patients(found.slices, ())) == (expected.any() and not boxed)


@pytest.mark.slow
def test_boxes_that_overlap_stay_apart_and_are_one_readers(data):
    boxes = [[10, 10, 10, 10], [15, 15, 10, 10], [25, 15, 4, 4], [40, 30, 5, 5]]
    found = one(data, coco({"a.png": [{"bbox": box} for box in boxes]}), ".json")
    assert [(one.voxels, one.is_box) for one in found.mask().annotations] == [
        (100 + 16 + 25, True),
        (100, True),
    ]
    assert found.readers().max() == 1


LAUGHS = '<!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'
REFUSED = {
    "cut.json": (labelme(("t", "polygon", STAR))[:-20], "damaged"),
    "empty.json": ("", "damaged"),
    "latin.json": (labelme(("t", "polygon", STAR)).replace('"t"', '"ü"').encode("latin-1"), "damaged"),
    "deep.json": ("[" * 10**6, "nested too deeply"),
    "other.json": ('{"regions": []}', "no COCO, LabelMe JSON or Pascal VOC"),
    "twice.json": (labelme(("t", "polygon", STAR))[:-1] + ', "shapes": []}', "'shapes' twice"),
    "nan.json": (labelme(("t", "polygon", [[np.nan, 1], *STAR])), "no place in a picture"),
    "text.json": (labelme(("t", "polygon", ["12", "34", "51"])), "not as LabelMe writes it"),
    "size.json": (labelme(("t", "polygon", STAR), imageWidth=128), r"size of \(128, 48\)"),
    "point.json": (labelme(("t", "point", [[3, 3]])), "a point or a line"),
    "shares.json": (coco({"a.png": [{"bbox": [0.1, 0.1, 0.2, 0.2]}]}), "a point or a line"),
    "another.json": (coco({"b.png": [POLYGON]}), "lists no image a.png"),
    "odd.json": (coco({"a.png": [{"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}]}), "not as COCO writes it"),
    "short.json": (coco({"a.png": [{"segmentation": {"size": [48, 64], "counts": "52"}}]}), "runs|RLE"),
    "long.json": (coco({"a.png": [{"segmentation": {"size": [48, 64], "counts": [9, 10**12]}}]}), "runs"),
    "cut.xml": (voc()[:-9], "damaged"),
    "laughs.xml": (LAUGHS, "damaged"),
    "deep.xml": ("<annotation>" + "<a>" * 10**5 + "</a>" * 10**5 + "</annotation>", "nested too deeply"),
    "large.xml": (voc() + " " * documents.MOST_BYTES[".xml"], "limit of 5 MB"),
    "turned.xml": (voc((46, 11, 31, 22)), "ends before it starts"),
    "cvat.xml": ("<annotations><image/></annotations>", "no COCO"),
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.slow
def test_a_bad_file_is_refused_by_name(data, name):
    ending = f".{name.partition('.')[2]}"
    reason = one(data, REFUSED[name][0], ending).series.reason[:1]
    assert reason.str.match(f"a{ending}: .*({REFUSED[name][1]})").all(), reason[0]


def test_a_misspelt_name_is_not_taken_for_no_lesion_but_a_category_is_a_choice(data):
    typed = labelme(("tumor", "polygon", STAR), ("ruler", "line", STAR[:2]))
    assert "none of its segments (tumor)" in one(data, typed, lesion_segments=["tumour"]).row().reason
    assert one(data, typed, lesion_segments=["tumo*"]).row().lesion_voxels == IN_STAR.sum()
    liver = coco({"a.png": [POLYGON | {"category_id": 2}]})
    assert one(data, liver, lesion_segments=["tumour"]).row().lesion_voxels == 0


def test_one_coco_file_for_each_side_of_a_split_finds_its_own_pictures(data):
    pictures(data, "train/1.png", "train/2.png", "train/3.png", "val/1.png")
    (data / "instances_train.json").write_text(coco({"1.png": [POLYGON], "2.png": []}))
    (data / "instances_val.json").write_text(coco({"1.png": [{"segmentation": [np.ravel(STAR).tolist()]}]}))
    found = voxels(read(data, "{series}/{patient}.png", "instances_*.json"))
    assert found == {"train/1.png": 192, "train/2.png": 0, "train/3.png": -1, "val/1.png": IN_STAR.sum()}
    (data / "all.json").write_text(coco({"1.png": [POLYGON], "lost.png": [POLYGON]}))
    found = read(data, "{series}/{patient}.png", "all.json", missing_mask="negative")
    assert set(voxels(found).values()) == {"refused"} and "any of 2 images" in found.series.reason[0]
    (data / "all.json").write_text("{")
    with pytest.raises(InputError, match=r"all\.json, which cohort\.masks names: it is damaged"):
        read(data, "{series}/{patient}.png", "all.json")


def test_the_slices_of_a_stack_get_their_own_shapes(data):
    pictures(data, "p_1.png", "p_2.png", "p_3.png")
    (data / "p_2.json").write_text(labelme(("t", "polygon", STAR)))
    (data / "all.json").write_text(coco({"p_2.png": [{"segmentation": [np.ravel(STAR).tolist()]}]}))
    for masks in ("{patient}_{slice}.json", "all.json"):
        found = read(data, "{patient}_{slice}.png", masks)
        np.testing.assert_array_equal(found.readers(), IN_STAR * np.array([0, 1, 0])[:, None, None])


@pytest.mark.parametrize(
    ("turn", "size", "expected"), [(6, (48, 64), np.rot90(BLOCK, -1)), (3, (48, 64), None)]
)
def test_a_turned_photograph_is_told_by_its_size_or_refused(data, turn, size, expected):
    tags = Image.Exif()
    tags[0x0112] = turn
    pictures(data, "a.jpg", exif=tags)
    (data / "all.json").write_text(coco({"a.jpg": [POLYGON]}, size))
    found = read(data, "{patient}.jpg", "all.json")
    if expected is None:
        assert "may or may not follow" in found.row().reason
    else:
        np.testing.assert_array_equal(found.readers()[0], expected)


UNREAD = {
    "a.json": labelme(("t", "polygon", STAR)),
    "Annotations/a.xml": voc(),
    "a.png.json": '{"objects": [{"points": [[1, 2]]}]}',
    "labels/a.txt": "0 0.5 0.5 0.25 0.25\n",
    "all.json": coco({"a.png": [POLYGON], "b.png": []}),
    "via.json": '{"a.png99": {"filename": "a.png", "regions": [{"shape_attributes": {}}]}}',
    "boxes.csv": "file,xmin,ymin,xmax,ymax\na.png,1,2,3,4\n",
    "a.roi": "Iout",
    "damaged/a.json": '{"version": "5',
}


@pytest.mark.parametrize("name", UNREAD)
@pytest.mark.slow
def test_a_picture_that_an_unread_file_may_outline_is_not_healthy(data, name):
    pictures(data, "a.png", "b.png")
    (data / name).parent.mkdir(exist_ok=True)
    (data / name).write_text(UNREAD[name])
    (data / "b.json").write_text('{"EchoTime": 0.03}')
    (data / "ages.csv").write_text("file,age\na.png,50\nb.png,60\n")
    assert voxels(read(data, "{patient}.png", missing_mask="negative")) == {"a.png": "refused", "b.png": 0}
    assert voxels(read(data, "{patient}.png", missing_mask="negative", ignore=[name])) == {
        "a.png": 0,
        "b.png": 0,
    }
    if "/" not in name:
        (data / "sheet.csv").write_text("patient,image,mask\na,a.png,\nb,b.png,\n")
        found = ingest(data / "sheet.csv", data.parent / "sheet", "negative")
        assert voxels(found) == {"a.png": "refused", "b.png": 0}


CLASSES = (
    np.where(BLOCK, 1, 0) + np.where(COLUMNS < 16, 2, 0) + np.where((ROWS >= 40) & (COLUMNS >= 48), 3, 0)
)


def nnunet(data, labels, ending, classes=CLASSES):
    pictures(data, "imagesTr/a_0000.png")
    (data / "labelsTr").mkdir(exist_ok=True)
    if ending == ".png":
        Image.fromarray(classes.astype(np.uint8)).save(data / "labelsTr/a.png")
    else:
        nibabel.save(
            nibabel.Nifti1Image(np.uint8(classes.T), np.diag([-1, -1, 1, 1])), data / "labelsTr/a.nii"
        )
    (data / "dataset.json").write_text(json.dumps({"labels": labels}))
    return data, "imagesTr/{patient}_0000.png", f"labelsTr/{{patient}}{ending}"


@pytest.mark.parametrize("ending", [".png", ".nii"])
@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        ({"background": 0, "tumour": 1, "ignore": 2, "liver": 3}, {"lesion_segments": ["tumour"]}),
        ({"background": 0, "tumour": 1, "ignore": 2, "liver": 3}, {"lesion_segments": ["1", "2"]}),
        ({"background": 0, "liver": [1, 3], "tumour": [1], "ignore": 2}, {"organ_segments": ["liver"]}),
        ({"0": "none", "1": "x", "2": "y", "3": "z"}, {"lesion_segments": ["x"], "ignore_segments": ["2"]}),
    ],
)
@pytest.mark.slow
def test_what_is_ignored_is_neither_lesion_nor_healthy(data, labels, settings, ending):
    found = read(*nnunet(data, labels, ending), **settings)
    np.testing.assert_array_equal(found.readers()[0], BLOCK)
    np.testing.assert_array_equal(counted(np.ones((1, 48, 64), bool), found.mask())[0], COLUMNS >= 16)
    # The picture lies in the middle of its square, and a patch has 16 pixels.
    assert slice_labels(found.mask(), 0, 4).reshape(4, 4).tolist() == [
        [-1, 0, 0, 0],
        [-1, 1, 1, 0],
        [-1, 0, 0, 0],
        [-1, 0, 0, 0],
    ]


def test_a_datasets_labels_hold_at_the_border_too_and_no_other_is_taken(data):
    labels = {"background": 0, "tumour": 1}
    assert read(*nnunet(data, labels, ".png", ~BLOCK)).row().lesion_voxels == (~BLOCK).sum()
    assert "has the label 255" in read(*nnunet(data, labels, ".png", 255 * BLOCK)).row().reason


def proposed(data):
    main(["init", str(data.parent / "study"), "--cohort", str(data)])
    cohort = yaml.safe_load((data.parent / "study/config.yaml").read_bytes())["cohort"]
    return read(data, cohort["images"], cohort.get("masks"), mask_background=cohort.get("mask_background"))


LAYOUTS = {
    "LabelMe": ("{}.png", "{}.json"),
    "VOC": ("JPEGImages/{}.jpg", "Annotations/{}.xml"),
    "COCO": ("images/{}.png", "annotations/instances.json"),
    "LabelMe's folders": ("{}_json/img.png", "{}_json/label.png"),
    "no word of masks": ("{}/scan.png", "{}/expert.png"),
    "inverted": ("{}.png", "{}_mask.png"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_init_finds_the_masks(data, layout):
    images, masks = ([form.format(f"case{number}") for number in range(3)] for form in LAYOUTS[layout])
    pictures(data, *images)
    for path in (data / name for name in masks):
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".png":
            Image.fromarray(~BLOCK if layout == "inverted" else BLOCK).save(path)
        else:
            whole = coco({name.partition("/")[2]: [POLYGON] for name in images})
            path.write_text({"VOC": voc(), "COCO": whole}.get(layout, labelme(("t", "polygon", CORNERS))))
    if layout == "LabelMe's folders":
        pictures(data, *(name.replace("label", "label_viz") for name in masks))
    assert voxels(proposed(data)) == dict.fromkeys(images, 192)


@pytest.mark.slow
def test_init_tells_a_lesions_label_map_from_the_scans_and_the_brains_and_ingest_takes_none_for_a_scan(data):
    rng, lesion = np.random.default_rng(0), np.stack([BLOCK] * 3)
    for patient in ("p1", "p2"):
        (data / patient).mkdir()
        volumes = {"FLAIR": rng.integers(0, 900, lesion.shape), "GOLD_STANDARD": 2 * lesion}
        for name, values in (volumes | {"brain_mask": lesion | (ROWS > 5)}).items():
            nibabel.save(nibabel.Nifti1Image(np.int16(values), np.eye(4)), data / patient / f"{name}.nii")
    assert voxels(proposed(data)) == {"p1/FLAIR.nii": 576, "p2/FLAIR.nii": 576}
    assert read(data, "{patient}/GOLD_STANDARD.nii").series.reason[:2].str.contains("as a mask does").all()


@pytest.mark.parametrize(
    ("names", "patients"),
    [
        ([f"{stem}_jpg.rf.{copy:032x}.png" for stem in ("a_1", "a_2", "b") for copy in (7, 2**99)], 3),
        (
            [
                f"{code}_{view:03}.png"
                for code in ["AB", "CD", "EF", "GH", "IJ", "KL", "MN", "OP", "QR"]
                for view in range(6)
            ],
            9,
        ),
        ([f"{kind}_{number}.png" for kind in ("benign", "malignant") for number in range(4)], 8),
    ],
)
@pytest.mark.slow
def test_init_takes_a_persons_pictures_for_one_patient(data, names, patients):
    pictures(data, *names)
    slices = proposed(data).slices
    assert (slices.series.nunique(), slices.patient.nunique()) == (len(names), patients)
