"""The detector's tables for a cohort whose series differ in what the anatomy gives them."""

import numpy as np
import pandas as pd

from lesionprobe.evaluation.detection_tables import detection_tables
from lesionprobe.files.storage import put_array, write_store


def test_a_region_and_a_control_are_judged_on_the_series_that_have_them(tmp_path):
    labels = np.zeros((1, 256), np.int8)
    labels[0, 5] = 1
    hit = [[0, 0, 0, 0.9]]
    for series, own in {"ct": {"body": np.arange(256)[None] < 100, "dense": labels}, "mr": {}}.items():
        with write_store(tmp_path / series, "judged") as store:
            store.attrs.update(status="ok", whole=True, nodules=[[0, 0, 0, 8, 1]])
            store.attrs.update(regions=list(own)[:1], controls=list(own)[1:])
            store.attrs["candidates"] = {"default": hit, "knn": [], **dict.fromkeys(list(own)[1:], hit)}
            arrays = {"labels": labels, "default": labels, "knn": -labels, **own}
            for name, values in arrays.items():
                put_array(store, name, values.astype(np.float32))
            put_array(store, "surrounded", np.ones(1, bool))
    names = ["mr", "ct"]
    slices = pd.DataFrame({"patient": names, "series": names, "slice_index": 0, "lesion_voxels": 9})
    tables = detection_tables(slices, {name: tmp_path / name for name in names}, None, 0)
    rows = tables["detection"].set_index(["detector", "region"])
    columns = ["auroc", "n_positive", "n_negative", "cpm", "n_scans"]
    assert rows.loc[("default", "all"), columns].tolist() == [1, 2, 510, 1, 2]
    assert rows.loc[("knn", "body"), columns].tolist() == [0, 1, 99, 0, 2]
    assert rows.loc[("dense", "all"), columns].tolist() == [1, 1, 255, 1, 1]
    assert tables["nodules"].dense_found_at.isna().tolist() == [True, False]
