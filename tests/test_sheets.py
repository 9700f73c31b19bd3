"""A sheet as people save it gives the same entries, or a message that names the cause."""

import pytest

from lesionprobe.base.errors import InputError
from lesionprobe.ingest.cohort_sheet import Entry, read_entries
from lesionprobe.project.config import resolve_config

CLEAN = "patient,image,mask,split\n007,scans/é 1.nii,m/1.nii,train\nNA,scans/2.nii,,test\n"
EXPECTED = [Entry("007", "scans/é 1.nii", "bank", ["m/1.nii"]), Entry("NA", "scans/2.nii", "evaluation")]
SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "header case": CLEAN.replace("patient,image,mask,split", "Patient,IMAGE,Mask,Split").replace(
        "train", "Train"
    ),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\u00a0\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "sep=,\nMy study\n" + CLEAN,
    "quotes": CLEAN.replace("007", '"007"').replace(",m/1.nii", ', "m/1.nii"'),
    "windows paths": CLEAN.replace("/", "\\").replace("scans", ".\\scans"),
    "own and empty columns": CLEAN.replace("\n", ",x,,\n"),
    "a row twice": CLEAN + CLEAN.splitlines()[1],
}
WRONG = {
    CLEAN.replace("mask", "maks"): "'maks' meant to be 'mask'",
    CLEAN.replace("mask", "Mask path"): "'mask_path' meant to be 'mask'",
    CLEAN.replace("split", "mask"): "two columns named 'mask'",
    CLEAN.replace("patient", "id"): "no header with the columns patient, image",
    CLEAN.replace("é 1", "a,b"): "line 2 has more cells than the header",
    CLEAN.replace("007", ""): "line 2: patient is empty",
    CLEAN.replace("train", '"train'): "quote left open",
    CLEAN.replace("train", "fold 1"): "line 2: split 'fold 1' is not one of",
    CLEAN.replace("test", ""): "line 3: patient NA has no split",
    CLEAN.replace("NA", "007"): "line 3: patient 007 is on two sides",
    CLEAN.replace("2.nii", "é 1.nii"): "listed for two patients",
    CLEAN.splitlines()[0]: "no rows",
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_entries(tmp_path, form):
    (tmp_path / "sheet").write_bytes(SAME[form].encode())
    assert read_entries(tmp_path / "sheet") == EXPECTED


@pytest.mark.parametrize(("text", "cause"), WRONG.items(), ids=WRONG.values())
def test_a_message_that_names_the_cause(tmp_path, text, cause):
    (tmp_path / "sheet").write_bytes(text.encode())
    with pytest.raises(InputError, match=cause):
        read_entries(tmp_path / "sheet")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "sheet").write_bytes(CLEAN.encode(encoding))
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_entries(tmp_path / "sheet")


def test_a_split_in_the_sheet_is_used_unless_the_config_says_otherwise(tmp_path):
    (tmp_path / "sheet").write_bytes(CLEAN.encode())
    given = {"cohort": {"source": "sheet", "path": str(tmp_path / "sheet")}}
    assert resolve_config(given)["depth"]["splits"] == ["holdout"]
    assert resolve_config(given | {"depth": {"splits": ["crossfit"]}})["depth"]["splits"] == ["crossfit"]


@pytest.mark.parametrize("twin", ["René\u00a03", "René  3", "Rene\u0301 3"])
def test_an_id_that_only_looks_different_cannot_cross_the_split(twin, tmp_path):
    sheet = tmp_path / "cohort.csv"
    sheet.write_text(f"patient,image,split\nRené 3,a.nii,train\n{twin},b.nii,test\n", encoding="utf-8")
    with pytest.raises(InputError, match="René 3 is on two sides"):
        read_entries(sheet)
