"""Work that shares the cores gives what it gives in turn, and leaves the threads as they were."""

import platform
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

from lesionprobe.base.workers import workers
from lesionprobe.encoders.catalog import BUILT_IN
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.files.shards import Shards
from lesionprobe.scoring.bank import Bank
from lesionprobe.scoring.block_scores import score_blocks
from lesionprobe.scoring.checked_search import Search


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_a_worker_does_nested_work_itself_and_the_threads_come_back(threads):
    def nested(_):
        with workers() as pool:
            return set(pool.map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    threads(8)
    before = threadpool_info()
    with workers() as pool:
        assert all(pool.map(nested, range(4)))
        assert set(pool.map(lambda _: torch.get_num_threads(), range(4))) == {2}
    assert torch.get_num_threads() == 8 and threadpool_info() == before


def test_blocks_are_scored_alike_by_workers_but_a_users_scorer_stays_in_one_thread(threads):
    slices = pd.DataFrame({"patient": list("aabbccdd"), "series": "s", "slice_index": range(8)})
    values = np.random.default_rng(0).normal(size=(4, 8, 64, 24)).astype(np.float16)
    given = Shards.held(slices, {"tokens": values}), Bank(slices, np.ones((8, 64), bool)), slices, 3, 4
    found, seen = [], set()
    for count in (1, 2):
        threads(count)
        found.append(score_blocks(*given, Search("approximate", "cpu")))
    for key, alone in found[0].maps.items():
        np.testing.assert_allclose(found[1].maps[key], alone, rtol=1e-5)
    assert list(found[0].maps) == list(found[1].maps) and found[0].checks == found[1].checks

    class Own:
        def fit(self, bank):
            seen.add(threading.current_thread())

        def score(self, tokens):
            return tokens[:, 0]

    score_blocks(*given, Search(device="cpu"), ["knn", Own])
    assert seen == {threading.current_thread()}


def test_what_is_known_or_unwanted_is_not_searched_and_the_rest_scores_as_before(monkeypatch):
    slices = pd.DataFrame({"patient": list("aabbccdd"), "series": "s", "slice_index": range(8)})
    values = np.random.default_rng(0).normal(size=(2, 8, 16, 24)).astype(np.float16)
    stored, search = (Shards.held(slices, {"tokens": values}), Bank(slices, np.ones((8, 16), bool))), Search()
    wanted = np.tile(np.arange(16) < 12, (8, 1))  # The last row of patches is padding.
    whole, known = (
        score_blocks(*stored, own, 3, 4, search, wanted=mask)
        for own, mask in ((slices, None), (slices[5:1:-1], wanted[:4]))
    )
    searched, distances = [], Search.distances
    monkeypatch.setattr(
        Search, "distances", lambda *given: searched.append(len(given[3])) or distances(*given)
    )
    found = score_blocks(*stored, slices, 3, 4, search, wanted=wanted, known=known)
    assert searched == [4 * 12] * 2
    for key, expected in whole.maps.items():
        np.testing.assert_allclose(found.maps[key], expected[:, [*range(12), *range(8, 12)]], rtol=1e-5)
    assert score_blocks(*stored, slices, 3, 4, search, known=whole).maps.keys() == whole.maps.keys()
    assert len(searched) == 2


REFILLING = """
import resource, sys
import numpy as np
from lesionprobe.base.jobs import job

with job(sys.argv[1]):
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        arrays = [np.ones(1 << 17) for _ in range(40)]
        del arrays
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's allocator is tuned")
def test_a_job_reuses_the_memory_that_it_has_freed(tmp_path):
    faults = subprocess.check_output([sys.executable, "-c", REFILLING, tmp_path / "job.log"])
    assert int(faults) < 100  # 40 MB of fresh pages would be 10,000.


@pytest.mark.parametrize("count", [1, 3, 11])
@pytest.mark.slow
def test_pictures_that_workers_share_keep_their_own_tokens_and_attention(threads, weights_of, count):
    backbone = BUILT_IN["dinov2-small"]
    encoder = FrozenEncoder(backbone, weights_of(backbone), 4, "cpu", "float32", blocks=2)
    pictures = np.random.default_rng(0).random((count, 56, 56))
    threads(1)
    alone = encoder(pictures)
    threads(2)
    for expected, found in zip(alone, encoder(pictures), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)
