"""A series that holds several volumes gives one of them whole, or none."""

import copy

import numpy as np
import pytest
from dicom_factory import Scan, named_uid, save

from lesionprobe.ingest.dicom.index_dicom import series_manifest
from lesionprobe.ingest.dicom.phases import Marks, split_volumes


def test_volumes_are_told_apart_by_marks_or_by_order():
    def split(places, marks=None, turns=None):
        return split_volumes(places, marks or [Marks()] * len(places), turns or range(len(places)))

    assert split([0, 0, 1, 1, 2, 2]) == [[0, 2, 4], [1, 3, 5]]
    assert split([2, 1, 2, 1, 0]) == [[0, 1], [2, 3, 4]]
    assert split([0, 1, 0, 1], turns=[0] * 4) is None
    assert split([0, 1, 0, 1], [Marks((echo,)) for echo in "1221"]) == [[0, 3], [1, 2]]
    acquisitions = [Marks((), (number,)) for number in "1" * 8 + "2" * 8]
    assert len(split([*range(8), *range(5, 13)], acquisitions)) == 1
    assert split([*range(8), 3, 4], acquisitions[:10]) == [[*range(8)], [8, 9]]


@pytest.mark.parametrize("tag", ["EchoTime", "AcquisitionNumber", "ImageComments"])
def test_the_phase_that_the_mask_names_is_read_whole(study, scan, tag):
    for index, piece in enumerate(scan.slices):
        piece.update({tag: "2", "InstanceNumber": 10 + index})
    for index in range(3):
        early = scan.twin(index, index)
        early.update({tag: "1"})
        save(early, study.folder / "A" / f"early{index}")
    study.add(scan, scan.seg())
    assert "no mask names one" in series_manifest(study.folder, "A", "P")["problem"]
    named = series_manifest(study.folder, "A", "P", masks=["A-seg.dcm"])["series"]
    assert named["source"]["files"] == [f"A/{index}.dcm" for index in range(4)]
    assert (named["patient"], named["series_uid"]) == ("P", "A")


def test_of_two_volumes_in_one_file_the_named_frames_are_read(study):
    scan = Scan()
    scan.make_enhanced([0, 1, 2, 3], "MR")
    (whole,) = scan.slices
    whole.PerFrameFunctionalGroupsSequence.extend(copy.deepcopy(whole.PerFrameFunctionalGroupsSequence))
    whole.update({"NumberOfFrames": 8, "PixelData": bytes(len(whole.PixelData)) + whole.PixelData})
    first = scan.seg()
    first.SOPInstanceUID, scan.order = named_uid("first"), [None] * 4 + scan.order
    study.add(scan, scan.seg())
    found = study.ingest()
    np.testing.assert_array_equal(found.values(), scan.values)
    np.testing.assert_array_equal(found.readers(), scan.lesion)
    save(first, study.folder / "other")
    assert "more than one of them" in study.ingest().row().reason
