"""Search and statistics beside their peers, on real tokens of DINOv2-base.

Building an index counts. The tokens are made once, and kept in WORKDIR/results/benchmarks.
"""

import argparse
import os
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import peers
from sklearn.metrics import roc_auc_score
from timing import best_of, hardware, timed
from tokens import GRID, token_store

from lesionprobe.files.storage import Store
from lesionprobe.scoring.block_scores import Comparison
from lesionprobe.scoring.checked_search import Search, search_error
from lesionprobe.scoring.neighbours import nearest_distances
from lesionprobe.scoring.selectors import tail_gap
from lesionprobe.scoring.streamed import Streamed
from lesionprobe.statistics.auroc import Ranking

BLOCKS = (2, 6, 12)
EVERY_BLOCK = range(1, 13)
PEER_QUERIES = 2048
PAPER_BANK, PAPER_QUERIES = 2_100_000, 916_496


def exact(scale: float) -> Iterator[str]:
    stores = _stores(100_000 * scale, 8192 * scale, EVERY_BLOCK)
    for block in BLOCKS:
        bank, queries = (store.load(str(block)) for store in stores)
        wide = bank.astype(np.float32), queries.astype(np.float32)
        others = {name: partial(peer, *wide) for name, peer in peers.SEARCHES.items()}
        times = best_of(1, ours=partial(nearest_distances, bank, queries), **others)
        ours, sample = times.pop("ours"), queries[:: -(-len(queries) // 256)]
        error = np.abs(nearest_distances(bank, sample) - peers.in_float64(bank, sample)).max()
        listed = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in times.items())
        yield (
            f"block {block}, {len(bank):,} × {len(queries):,}: {ours:.1f} s; {listed}; "
            f"{min(times.values()) / ours:.1f}× the fastest; largest error {error:.0e}"
        )


def approximate(scale: float) -> Iterator[str]:
    stores = _stores(500_000 * scale, 200_000 * scale, EVERY_BLOCK)
    labels, gaps = stores[1].load("labels"), []
    for block in EVERY_BLOCK:
        bank, queries = (store.load(str(block)) for store in stores)
        if block not in BLOCKS:  # These are only for the choice of block.
            queries = queries[: 64 * GRID**2]
        ours, near = timed(nearest_distances, bank, queries, method="approximate")
        slow, true = timed(nearest_distances, bank, queries)
        gaps.append([tail_gap(found[: 64 * GRID**2].mean(axis=1)) for found in (near, true)])
        if block in BLOCKS:
            part = queries[:PEER_QUERIES].astype(np.float32)
            flat = timed(peers.faiss_flat, bank.astype(np.float32), part)[0] * len(queries) / len(part)
            auroc = [roc_auc_score(labels, found.mean(axis=1)) for found in (near, true)]
            yield (
                f"block {block}, {len(bank):,} × {len(queries):,}: {ours:.0f} s, {flat / ours:.0f}× FAISS "
                f"flat and {slow / ours:.1f}× our exact search; AUROC {auroc[0]:.4f}, exactly "
                f"{auroc[1]:.4f}; recall {search_error(near, true)['recall']:.3f}"
            )
    yield "tail gap chooses block {}, and with exact search block {}".format(*1 + np.argmax(gaps, axis=0))


def paper(scale: float) -> Iterator[str]:
    stores = _stores(PAPER_BANK * scale, PAPER_QUERIES * scale, range(2, 3))
    # A spawned process would inherit this one's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        yield pool.submit(_stream, *stores).result()


def statistics(scale: float) -> Iterator[str]:
    """On synthetic scores, with the papers' share of positives."""
    rng, count = np.random.default_rng(0), round(PAPER_QUERIES * scale)
    labels = rng.random(count) < 0.0048
    ranking = partial(Ranking, rng.normal(labels), labels, np.sort(rng.integers(200, size=count)), 200)
    times = best_of(2, delong=lambda: ranking().delong(), patients=lambda: ranking().over_patients())
    yield f"{count:,} patches: DeLong {times['delong']:.2f} s, over 200 patients {times['patients']:.2f} s"


def _stores(bank: float, queries: float, blocks: range) -> tuple[Store, Store]:
    return token_store("bank", round(bank), blocks), token_store("queries", round(queries), blocks)


def _stream(bank: Store, queries: Store) -> str:
    seconds, near = timed(nearest_distances, bank["2"], queries["2"], method="approximate")
    residual = timed(
        Comparison(*_as_one_patient(bank, 0), *_as_one_patient(queries, 1), Search()).residual, 64
    )[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    step = -(-len(near) // 512)
    error = search_error(near[::step], nearest_distances(bank["2"], queries["2"][::step]))
    return (
        f"block 2, {bank['2'].shape[0]:,} × {len(near):,} from zarr: {seconds:.0f} s, "
        f"recall {error['recall']:.3f}, mean error {error['mean_error']:.1e}; "
        f"the residual scorer {residual:.0f} s; {peak:.1f} GB"
    )


def _as_one_patient(store: Store, patient: int) -> tuple[Streamed, np.ndarray]:
    array = store["2"]
    rows, width = array.shape
    tokens = Streamed(array.get_orthogonal_selection, np.arange(rows), width, array.dtype)
    return tokens, np.full(rows, patient)


PARTS: dict[str, Callable[[float], Iterator[str]]] = {
    part.__name__: part for part in (exact, approximate, paper, statistics)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path, help="where `ingest` has run on a cohort with masks")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size, for a quick look")
    options = parser.parse_args()
    os.chdir(options.workdir)
    print(hardware())
    for name in options.parts:
        for line in PARTS[name](options.scale):
            print(f"{name}: {line}", flush=True)
