"""What synthetic tumours share: smooth random fields, an oval frame, and the push on their surroundings."""

import numpy as np
from scipy import ndimage

Box = tuple[slice, slice]


def clouds(shape: tuple[int, ...], down: float, right: float, rng: np.random.Generator) -> np.ndarray:
    """float32 noise of `shape` with deviation 1, as if blurred by Gaussians of `down` and `right` pixels.

    It is drawn on a coarse grid, so a wide blur costs no more than a narrow one.

    >>> round(float(clouds((400, 400), 2, 2, np.random.default_rng(0)).std()), 1)
    1.0
    """
    kernels = []
    for count, sigma in zip(shape, (down, right), strict=True):
        knots = np.arange(-3 * sigma, count + 3 * sigma, sigma)
        kernel = np.exp(-0.5 * np.minimum((np.arange(count)[:, None] - knots) / sigma, 8) ** 2)
        kernels.append((kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32))
    first, second = kernels
    return first @ rng.standard_normal((first.shape[1], second.shape[1]), dtype=np.float32) @ second.T


def around(centre: tuple[int, int], reach: float, side: int) -> tuple[Box, np.ndarray, np.ndarray]:
    """The part of a square within `reach` pixels of `centre`, and its pixels' offsets down and right.

    >>> box, down, right = around((0, 5), 1, 10)
    >>> down.tolist(), right.tolist()
    ([[0.0], [1.0]], [[-1.0, 0.0, 1.0]])
    """
    rows, columns = (slice(max(at - int(reach), 0), min(at + int(reach) + 1, side)) for at in centre)
    down, right = (
        np.arange(part.start - at, part.stop - at, dtype=np.float32)
        for part, at in zip((rows, columns), centre, strict=True)
    )
    return (rows, columns), down[:, None], right[None]


def oval(down: np.ndarray, right: np.ndarray, radius: float, aspect: float, tilt: float) -> np.ndarray:
    """Offsets as complex numbers, of size 1 on an ellipse with the area of a circle of `radius`.

    The ellipse is `aspect` times as wide as it is tall, and then turned by `tilt` radians.

    >>> float(abs(oval(np.array(0.0), np.array(20.0), 10, 4, 0)))
    1.0
    """
    turned = (right + 1j * down) * complex(np.exp(-1j * tilt))
    return (turned.real / aspect**0.5 + 1j * turned.imag * aspect**0.5) / radius


def pushed(values: np.ndarray, down: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`values` (rows, columns) with what they show moved by so many pixels, given at each place of arrival.

    The splines are cubic, since linear ones would leave a blur by which a detector could find the implant.

    >>> pushed(np.eye(3), np.ones((3, 3)), np.zeros((3, 3))).argmax(axis=1).tolist()
    [0, 0, 1]
    """
    rows, columns = np.indices(values.shape)
    return ndimage.map_coordinates(values, [rows - down, columns - right], order=3, mode="nearest")


def ramp(values: np.ndarray) -> np.ndarray:
    """A smooth step from 0 at -1 to 1 at +1, constant beyond them.

    >>> ramp(np.array([-2.0, 0.0, 1.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    return 0.5 + 0.5 * np.sin(np.pi / 2 * values.clip(-1, 1))
