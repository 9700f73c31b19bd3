"""Matrix products on the CPU, in a precision whose rounding error is known."""

from collections.abc import Callable

import torch

Product = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# More than underflow in float32 can take from a squared distance.
UNDERFLOW = 1e-28


def roundoff(dtype: torch.dtype) -> float:
    """The largest relative error of rounding once to `dtype`."""
    return torch.finfo(dtype).eps / 2


def sum_error(terms: int) -> float:
    """Bounds the error of a float32 sum of products, in any order, relative to the sum of their sizes.

    The 16 extra terms pay for the few roundings before and after such a sum.
    """
    error = (terms + 16) * roundoff(torch.float32)
    return error / (1 - error)


def pick_product(dtype: torch.dtype) -> Product:
    """The fastest `left @ right.T` for `dtype` that adds up in float32 and rounds no input further."""
    if dtype == torch.bfloat16:
        return torch.nn.functional.linear
    # oneDNN is missing from some builds, and torch's precision settings can make it drop digits.
    try:
        exact = keeps_digits(_onednn, torch.device("cpu"))
    except (AttributeError, RuntimeError):
        exact = False
    return _onednn if exact else _numpy


def keeps_digits(product: Product, device: torch.device) -> bool:
    """Whether `product` multiplies float32 as it is, and does not round it to TF32 or bfloat16 first."""
    probe = torch.full((256, 256), 1 + 2**-23, dtype=torch.float32, device=device)
    return torch.equal(product(probe, torch.eye(256, dtype=torch.float32, device=device)), probe)


def _onednn(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    # torch.mm sends float32 to MKL, which is three times slower on AMD processors.
    return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")


def _numpy(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(left.numpy() @ right.numpy().T)
