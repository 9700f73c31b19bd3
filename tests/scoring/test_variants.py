from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from lesionprobe.files.shards import Shards, slice_keys
from lesionprobe.files.storage import put_array, write_store
from lesionprobe.scoring import streamed
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import Comparison
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.variants import projection_energy, sweep_neighbours, sweep_ranks, without_air

RNG = np.random.default_rng(0)
BANK, QUERIES = (
    (RNG.normal(size=(rows, 24)) * np.linspace(2, 0.2, 24)).astype(np.float32) for rows in (600, 60)
)
CROSSFIT = Comparison(BANK, np.repeat(list("ABCDEF"), 100), QUERIES, np.repeat(list("ABCDEZ"), 10), Search())


def variants(comparison):
    in_body = np.arange(600) % 3 > 0, np.arange(60) % 2 > 0
    found = [*sweep_neighbours(comparison), *sweep_ranks(comparison, 4), *projection_energy(comparison, 5)]
    return dict([*found, *without_air(comparison, *in_body, 5, 4)])


@pytest.mark.parametrize("patient", "AB")
def test_no_variant_of_a_patient_depends_on_their_own_bank_tokens(patient):
    changed = np.where((CROSSFIT.bank_patients == patient)[:, None], 3 * BANK[::-1], BANK)
    before, after = variants(CROSSFIT), variants(replace(CROSSFIT, bank=changed))
    own = CROSSFIT.query_patients == patient
    assert len({name.partition("@")[0] for name in before}) == 6
    for name in before:
        np.testing.assert_allclose(after[name][own], before[name][own], rtol=1e-3, err_msg=name)
        assert not np.allclose(after[name][~own], before[name][~own], rtol=1e-3), name


def test_tokens_streamed_from_shards_give_what_they_give_in_memory(tmp_path, monkeypatch):
    slices = pd.DataFrame({"patient": list("ABCDEFZ"), "series": list("abcdefz"), "slice_index": 0})
    tokens = np.concatenate([BANK, 2 * BANK[:100] + 1]).reshape(7, 100, 24).astype(np.float16)
    for name, rows in {"odd": [5, 1, 3], "even": [0, 2, 4, 6]}.items():
        with write_store(tmp_path / name, "embeddings") as store:
            store.attrs["slices"] = slice_keys(slices.iloc[rows])
            put_array(store, "tokens", tokens[None, rows])
    monkeypatch.setattr(streamed, "HELD_VALUES", 0)
    monkeypatch.setattr(streamed, "_SLICES_AT_ONCE", 2)
    bank = Bank(slices[:6], np.ones((6, 100), bool))
    on_disk = Comparison.read(Shards(tmp_path.iterdir()), bank, slices[4:], 1, Search())
    on_disk = on_disk.subset(slice(None), np.arange(0, 300, 5))
    assert not isinstance(on_disk.bank, np.ndarray) and not isinstance(on_disk.queries, np.ndarray)
    rows = tokens.reshape(700, 24)
    expected = variants(replace(on_disk, bank=rows[:600], queries=rows[400::5]))
    for name, values in variants(on_disk).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-4, err_msg=name)


def test_variants_of_a_held_out_patient_follow_their_definitions():
    found = {name: values[50:] for name, values in variants(CROSSFIT).items()}
    queries, distances = QUERIES[50:], cdist(QUERIES[50:], BANK)
    assert found["knn@k=20"] == pytest.approx(np.sort(distances)[:, :20].mean(axis=1), rel=1e-4)
    no_air = np.sort(distances[:, np.arange(600) % 3 > 0])[:, :5].mean(axis=1) * (np.arange(10) % 2)
    assert found["knn_no_air@k=5"] == pytest.approx(no_air, rel=1e-4)
    fitted = PCA(4).fit(BANK.astype(float))
    centred = np.linalg.norm(queries - fitted.inverse_transform(fitted.transform(queries)), axis=1)
    assert found["residual_centred@rank=4"] == pytest.approx(centred, rel=1e-3)
    within = np.where(CROSSFIT.bank_patients[:, None] == CROSSFIT.bank_patients, np.inf, cdist(BANK, BANK))
    sparse = BANK[np.argsort(-np.sort(within)[:, :5].mean(axis=1))[:120]].astype(float)
    energy = np.linalg.norm(queries @ PCA(8).fit(sparse).components_.T, axis=1)
    assert found["projection_energy@share=0.2,rank=8"] == pytest.approx(energy, rel=1e-3)
