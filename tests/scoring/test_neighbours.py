"""The exact search against an independent brute force in float64, by every route."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import cdist

from lesionprobe.base.errors import InputError
from lesionprobe.scoring.neighbours import knn_distance, nearest_distances
from lesionprobe.scoring.search import dense, plain, products, stream

BANK, QUERIES, WIDTH = 2100, 150, 160


@pytest.fixture(params=["bfloat16", "float32", "plain", "dense"])
def route(request, monkeypatch):
    """Force one route, whatever the processor. "dense" is the code that CUDA runs."""
    monkeypatch.setattr(stream, "has_bfloat16", lambda device: request.param == "bfloat16")
    monkeypatch.setattr(stream, "INDEX_FROM_QUERIES", np.inf if request.param == "plain" else 0)
    monkeypatch.setattr(stream, "PRUNE_FROM_QUERIES", 0)
    if request.param == "dense":
        monkeypatch.setattr(stream, "is_card", lambda device: True)


def check(bank, queries, k=10, bank_groups=None, query_groups=None):
    expected = cdist(queries[:].astype(np.float64), bank[:].astype(np.float64))
    if bank_groups is not None:
        expected[np.asarray(query_groups)[:, None] == np.asarray(bank_groups)] = np.inf
    found = nearest_distances(bank, queries, k, bank_groups=bank_groups, query_groups=query_groups)
    assert found.dtype == np.float32
    assert (np.diff(found) >= 0).all()
    np.testing.assert_allclose(found, np.sort(expected)[:, :k], rtol=1e-4, atol=0)


def make(kind, width=WIDTH, dtype=np.float32, rows=BANK, queries=QUERIES):
    """A bank and queries from one distribution."""
    rng = np.random.default_rng(0)
    n = rows + queries
    noise = rng.normal(size=(n, width))
    centres = rng.normal(size=(12, width))[rng.integers(12, size=n)]
    air = rng.random((n, 1)) < 0.6
    data = {
        "noise": lambda: noise,
        "clusters": lambda: centres + 0.2 * noise,
        "low rank": lambda: noise[:, :3] @ rng.normal(size=(min(3, width), width)),
        "near duplicates": lambda: centres + noise * 10.0 ** rng.integers(-6, -1, (n, 1)),
        "air": lambda: np.where(air, 1 + 1e-4 * noise, noise),
        "exact duplicates": lambda: np.where(air, 1, centres),
        "all equal": lambda: np.full((n, width), 0.1),
        "zeros": lambda: np.zeros((n, width)),
        "offset": lambda: 1e4 + centres + 0.1 * noise,
        "mixed lengths": lambda: noise * 10 ** rng.uniform(-3, 3, (n, 1)),
        "lattice": lambda: rng.integers(2, size=(n, width)),
    }[kind]().astype(dtype)
    return data[:rows], data[rows:]


@pytest.mark.usefixtures("route")
@pytest.mark.slow
class TestExact:
    @pytest.mark.parametrize(
        "kind",
        [
            "noise",
            "clusters",
            "low rank",
            "near duplicates",
            "air",
            "exact duplicates",
            "all equal",
            "zeros",
            "offset",
            "mixed lengths",
            "lattice",
        ],
    )
    def test_distributions(self, kind):
        check(*make(kind))

    @pytest.mark.parametrize("width", [1, 3, 123, 768, 1600])
    def test_widths(self, width):
        check(*make("clusters", width, rows=700, queries=40))

    @pytest.mark.parametrize("k", [1, 50, 300, 600])
    def test_k_up_to_the_whole_bank(self, k):
        check(*make("clusters", rows=600, queries=40), k)

    @pytest.mark.parametrize("rows", [1, 255, 257])
    def test_small_banks(self, rows):
        check(*make("noise", rows=rows), min(rows, 5))

    @pytest.mark.parametrize("scale", [1e-30, 1e-12, 1e-5, 1e10, 1e30])
    def test_scales(self, scale):
        bank, queries = make("near duplicates", rows=600)
        check(bank * np.float32(scale), queries * np.float32(scale))

    def test_a_huge_query_leaves_the_others_exact(self):
        bank, queries = make("clusters")
        queries[3] *= 1e30
        check(bank, queries)

    def test_tiny_rows_among_ordinary_ones(self):
        bank, queries = make("noise", rows=600)
        bank[:400] *= 1e-25
        queries[:100] *= 1e-25
        check(bank, queries)

    @pytest.mark.parametrize("types", ["ee", "dd", "ed", "de", "fe"])
    def test_precisions(self, types):
        bank, queries = make("air", dtype=np.float64)
        check(bank.astype(types[0]), queries.astype(types[1]))

    def test_float64_keeps_digits_that_float32_lacks(self):
        bank, queries = make("clusters", dtype=np.float64)
        check(bank + 1e10, queries + 1e10)

    def test_queries_far_from_near_duplicates(self):
        check(1 + 1e-3 * make("noise")[0], make("noise")[1])

    def test_rows_that_all_round_the_same_way(self):
        """The worst case for bfloat16: its errors add up across the width and do not cancel."""
        rng = np.random.default_rng(0)
        signs = rng.choice([-1, 1], (2, WIDTH))
        rows = np.concatenate([signs, -signs])[rng.integers(4, size=1200)]
        rows = (rows * (1 + 2**-8 + 2e-4 * rng.normal(size=(1200, 1)))).astype(np.float32)
        check(rows[:1100], rows[1100:])

    @pytest.mark.parametrize("kind", ["clusters", "air", "exact duplicates"])
    def test_a_query_skips_its_own_group(self, kind):
        bank, _ = make(kind, 32)
        groups = np.array(["ann", "bo", "cy"])[np.arange(BANK) // 700]
        check(bank, bank[:1300], 10, groups, groups[:1300])

    def test_groups_that_fill_whole_leaves(self):
        bank, queries = make("noise")
        bank[:12] += 50
        check(bank, queries, 12, (np.arange(BANK) < 12).astype(int), np.arange(QUERIES) % 3)

    def test_zarr_in_several_batches(self, monkeypatch):
        monkeypatch.setattr(stream, "BATCH_VALUES", 40 * WIDTH)
        import zarr  # A machine with a GPU may lack it, and must still run the tests of its search.

        bank, queries = (zarr.array(rows, chunks=(64, WIDTH)) for rows in make("air", dtype=np.float16))
        check(bank, queries, 10, np.arange(BANK) % 5, np.arange(QUERIES) // 30)

    def test_a_bank_in_several_parts_one_of_them_all_the_querys_own(self, monkeypatch):
        monkeypatch.setattr(stream, "PART_BYTES", 700 * WIDTH * 4)
        check(*make("air"), 10, np.arange(BANK) // 700, np.arange(QUERIES) % 4)

    def test_any_memory_layout_and_the_inputs_stay_unchanged(self):
        bank, queries = make("clusters")
        check(bank, queries)
        bank.flags.writeable = False
        check(bank, np.asfortranarray(queries))
        check(bank[::-2], queries.astype(">f4"))
        for used, fresh in zip((bank, queries), make("clusters"), strict=True):
            np.testing.assert_array_equal(used, fresh)

    @pytest.mark.parametrize("threads", [1, 3])
    def test_torch_settings_neither_matter_nor_change(self, threads):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        torch.set_float32_matmul_precision("medium")
        try:
            with torch.autocast("cpu"):
                check(*make("near duplicates"))
            assert torch.get_num_threads() == threads
        finally:
            torch.set_num_threads(before)
            torch.set_float32_matmul_precision("highest")

    def test_a_onednn_that_drops_digits_is_not_used(self, monkeypatch):
        monkeypatch.setattr(products, "_onednn", lambda a, b: (a.bfloat16() @ b.bfloat16().T).float())
        check(*make("near duplicates"))


@pytest.mark.parametrize(("queries", "indexed"), [(399, False), (400, True)])
def test_an_index_is_built_only_for_enough_queries(queries, indexed, monkeypatch):
    built, index = [], stream.PrunedSearch
    monkeypatch.setattr(stream, "PrunedSearch", lambda *given: built.append(1) or index(*given))
    check(*make("clusters", queries=queries))
    assert bool(built) == indexed


def test_knn_distance_is_the_mean():
    bank, queries = np.array([[0.0, 0], [3, 4], [6, 8]]), np.array([[0.0, 0], [3, 4]])
    assert knn_distance(bank, queries, 3).tolist() == pytest.approx([5, 10 / 3])


def test_no_queries():
    bank = np.zeros((20, 4))
    assert knn_distance(bank, bank[:0]).shape == (0,)
    assert nearest_distances(bank, bank[:0], 3).shape == (0, 3)


@pytest.mark.parametrize(
    "held",
    [np.uint8, np.ndarray.tolist, torch.tensor, lambda rows: pd.DataFrame(rows, [2, 1, 0], dtype="Int64")],
)
def test_rows_and_groups_go_by_position_in_any_form(held):
    rows, groups = np.array([[0, 0], [120, 160], [120, 250]]), pd.Series([1.0, 2.0, 2.0], [2, 1, 0])
    found = knn_distance(held(rows), held(rows), 1, bank_groups=groups, query_groups=torch.tensor([1, 2, 3]))
    assert found.tolist() == [200, 200, 0]


ROWS = np.zeros((4, 3), np.float32)
SPOILT = np.where(np.arange(4)[:, None] == 2, np.nan, ROWS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "fast"}, "Unknown search method"),
        ({"bank": [["a"]]}, "bank must be numbers"),
        ({"queries": ROWS[0]}, "queries must have shape"),
        ({"bank": ROWS.astype(complex)}, "bank must be numbers"),
        ({"bank": pd.DataFrame(ROWS), "queries": pd.DataFrame(ROWS)[[2, 1, 0]]}, "another order"),
        ({"bank_groups": ["a", "b", "c", np.nan], "query_groups": list("abab")}, "missing id"),
        ({"bank_groups": [0, 1, 2, np.nan], "query_groups": [0] * 4}, "missing id"),
        ({"bank_groups": list("abcd"), "query_groups": list("Abcd")}, "differ only in case"),
        ({"queries": ROWS[:, :2]}, "queries have width 2"),
        ({"k": 0}, "positive integer"),
        ({"k": 1.5}, "positive integer"),
        ({"k": 5}, "only 4 rows"),
        ({"bank": SPOILT}, "Row 2 of bank"),
        ({"queries": SPOILT}, "Row 2 of queries"),
        ({"queries": (ROWS - np.inf).astype(np.float16)}, "Row 0 of queries"),
        ({"bank_groups": [0] * 4}, "both bank_groups and query_groups"),
        ({"bank_groups": [0], "query_groups": [0] * 4}, "one label a row"),
        ({"bank_groups": [0.5] * 4, "query_groups": [0] * 4}, "integers or strings"),
        ({"bank_groups": list("abcd"), "query_groups": [0] * 4}, "both be integers"),
        ({"bank_groups": list("aaab"), "query_groups": list("abab")}, "outside group 'a'"),
        ({"device": "tpu"}, "Unknown device"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        nearest_distances(**{"bank": ROWS, "queries": ROWS, "k": 2} | arguments)


@pytest.mark.slow
def test_the_search_imports_without_the_workflow():
    code = (
        "import sys; sys.modules.update(zarr=None, pydicom=None, snakemake=None);"
        "import lesionprobe.scoring.neighbours"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def as_on_a_card(monkeypatch):
    """With several tiles of the bank. Gives the number of queries of each search in float64."""
    calls, update = [], plain.PlainSearch.update
    monkeypatch.setattr(stream, "is_card", lambda device: True)
    monkeypatch.setattr(plain, "CPU_TILE_BYTES", 8 * plain.QUERY_ROWS * 700)
    monkeypatch.setattr(
        plain.PlainSearch, "update", lambda *given: calls.append(len(given[2])) or update(*given)
    )
    return calls


@pytest.mark.parametrize("kind", ["noise", "clusters", "near duplicates", "exact duplicates", "offset"])
def test_a_card_needs_no_float64_product_for_ordinary_rows(as_on_a_card, kind):
    check(*make(kind), 10, np.arange(BANK) // 900, np.arange(QUERIES) % 3)
    assert not as_on_a_card


def test_a_card_turns_to_float64_where_float32_cannot_tell_most_rows_apart(as_on_a_card):
    rng = np.random.default_rng(0)
    rows = np.tile([[100.0], [-100.0], [0.0]], (750, WIDTH)) + 1e-3 * rng.normal(size=(2250, WIDTH))
    check(rows[:BANK].astype(np.float32), rows[BANK:].astype(np.float32))
    assert as_on_a_card == [QUERIES]


def test_a_card_whose_product_rounds_its_inputs_is_not_trusted(as_on_a_card, monkeypatch):
    def like_tf32(left, right):
        return left.half().float() @ right.half().float().T

    monkeypatch.setattr(dense.torch.nn.functional, "linear", like_tf32)
    check(*make("clusters"))
    assert as_on_a_card == [QUERIES]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("kind", ["noise", "air", "near duplicates", "offset"])
def test_on_a_real_card(kind):
    check(*make(kind, rows=20_000))
