"""Orders the bank so that each run of `LEAF_ROWS` rows, a leaf, lies close together."""

import numpy as np

LEAF_ROWS = 256
SAMPLE_ROWS = 256


def leaf_order(points: np.ndarray) -> np.ndarray:
    """Row numbers of `points`, (rows, width), as (leaves, LEAF_ROWS). The last row pads the last leaf.

    Only the speed of the search depends on how good this order is.
    """
    order = np.arange(len(points))
    nodes = [order]
    while nodes:
        node = nodes.pop()
        leaves = -(-len(node) // LEAF_ROWS)
        if leaves == 1:
            continue
        side = _side(points[node])
        # Uneven cuts follow the clusters, but unlimited they would make the tree a chain.
        least = max(1, leaves // 8)
        cut = LEAF_ROWS * min(max(round(int((side < 0).sum()) / LEAF_ROWS), least), leaves - least)
        node[:] = node[np.argpartition(side, cut)]
        nodes += [node[:cut], node[cut:]]
    return np.pad(order, (0, -len(order) % LEAF_ROWS), "edge").reshape(-1, LEAF_ROWS)


def _side(points: np.ndarray) -> np.ndarray:
    """Where each of `points` lies, (rows,), on the line through two means. Zero is halfway between them."""
    sample = points[:: max(1, len(points) // SAMPLE_ROWS)].astype(np.float64)
    mean = sample.mean(0)
    sample -= mean
    axis, middle = sample[0], 0.0
    for _ in range(4):
        axis = (sample @ axis) @ sample
        axis /= np.abs(axis).max() or 1
    for _ in range(4):
        upper = sample @ axis > middle
        if upper.all() or not upper.any():
            break
        high, low = upper @ sample / upper.sum(), ~upper @ sample / (~upper).sum()
        axis, middle = high - low, (high - low) @ (high + low) / 2
    # einsum, since BLAS would start threads of its own.
    return np.einsum("ij,j->i", points, axis.astype(points.dtype)) - (middle + mean @ axis)
