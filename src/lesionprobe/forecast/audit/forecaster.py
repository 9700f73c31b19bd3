"""A user's forecaster, which may be a torch module and may take batches, as a stream of forecasts."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import numpy as np

from lesionprobe.base.errors import InputError

Case = tuple[Any, Any, Any]  # One patient's history, support and context.


def as_array(values: Any) -> np.ndarray:
    """float64, also from a tensor on any device."""
    return np.asarray(values.detach().cpu().double() if _is_torch(values, "Tensor") else values, np.float64)


@contextmanager
def frozen(predict: Callable[..., Any]) -> Iterator[None]:
    """Without gradients, and with a module's dropout and batch statistics switched off for the time being."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.no_grad())
        if (module := _module_of(predict)) is not None:
            for part in module.modules():
                stack.callback(setattr, part, "training", part.training)
            module.eval()
        yield


def forecasts(
    predict: Callable[..., Any], cases: Iterator[Case], batch_size: int | None
) -> Iterator[np.ndarray]:
    """The forecast of each case. Without a `batch_size`, `predict` gets one case at a time, as it is."""
    module = _module_of(predict)
    if batch_size is None:
        try:
            yield from (as_array(predict(*case)) for case in cases)
        except (TypeError, RuntimeError) as error:
            if module is not None:
                error.add_note("If your module takes batches of tensors, give p3_audit a batch_size.")
            raise
        return
    while batch := list(islice(cases, batch_size)):
        found = as_array(predict(*(_batched(items, module) for items in zip(*batch, strict=True))))
        if found.shape[:1] != (len(batch),):
            raise InputError(f"The forecaster answered a batch of {len(batch)} with the shape {found.shape}.")
        yield from found


def _batched(items: Sequence[Any], module: Any) -> Any:
    """Stacked along a new first axis. A module gets tensors on its device, with floats in its precision."""
    first = items[0]
    if first is None:
        return None
    if isinstance(first, dict):
        return {key: _batched([item[key] for item in items], module) for key in first}
    if isinstance(first, tuple):
        parts = [_batched(part, module) for part in zip(*items, strict=True)]
        return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
    if isinstance(first, list) and first and _is_torch(first[0], "Tensor"):
        return [_batched(part, module) for part in zip(*items, strict=True)]
    stacked = sys.modules["torch"].stack(items) if _is_torch(first, "Tensor") else np.stack(items)
    if isinstance(stacked, np.ndarray) and stacked.dtype.kind in "OUS":
        return list(items)
    if module is None:
        return stacked
    tensor = sys.modules["torch"].as_tensor(stacked)
    like = next(
        (one for one in chain(module.parameters(), module.buffers()) if one.is_floating_point()), None
    )
    if like is None:
        return tensor
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else tensor.dtype)


def _module_of(predict: Any) -> Any:
    """The module that `predict` is, or is a method of."""
    owner = getattr(predict, "__self__", predict)
    return owner if _is_torch(owner, "nn.Module") else None


def _is_torch(value: Any, kind: str) -> bool:
    """Torch takes seconds to import, and whoever holds one of its objects has imported it."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, attrgetter(kind)(torch))
