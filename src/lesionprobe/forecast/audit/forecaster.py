"""A user's forecaster, which may be a torch module and may take batches, as a stream of forecasts."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from lesionprobe.base.errors import InputError
from lesionprobe.base.given import as_array

Case = tuple[Any, Any, Any]  # One patient's history, support and context.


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
    """float64, for each case. `predict` gets copies, and without a `batch_size` one case at a time."""
    module, cases = _module_of(predict), map(_copied, cases)
    if batch_size is None:
        try:
            yield from (as_array(predict(*case), "A forecast").astype(float) for case in cases)
        except (TypeError, RuntimeError) as error:
            if module is not None:
                error.add_note("If your module takes batches of tensors, give p3_audit a batch_size.")
            raise
        return
    while batch := list(islice(cases, batch_size)):
        given = (_batched(items, module) for items in zip(*batch, strict=True))
        found = as_array(predict(*given), "A forecast").astype(float)
        if found.shape[:1] != (len(batch),):
            raise InputError(f"The forecaster answered a batch of {len(batch)} with the shape {found.shape}.")
        yield from found


def like(values: np.ndarray, item: Any) -> Any:
    """Made-up `values` in the form of a user's own `item`: a tensor, an array, or a sequence of those."""
    if _is_torch(item, "Tensor"):
        tensor = sys.modules["torch"].as_tensor(values, device=item.device)
        return tensor.to(item.dtype) if item.is_floating_point() else tensor
    if isinstance(item, tuple | list):
        parts = map(like, values, item)
        return type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    if isinstance(item, pd.Series):
        return pd.Series(values, item.index)
    return values.astype(item.dtype) if isinstance(item, np.ndarray) and item.dtype.kind == "f" else values


def _copied(item: Any) -> Any:
    """For a forecaster that works in place. `deepcopy` would take the whole stack behind a tensor's view."""
    if _is_torch(item, "Tensor"):
        return item.detach().clone()
    if isinstance(item, dict):
        (other := copy.copy(item)).update({key: _copied(part) for key, part in item.items()})
        return other
    if isinstance(item, tuple | list):
        parts = map(_copied, item)
        return type(item)(*parts) if hasattr(item, "_fields") else type(item)(parts)
    if isinstance(item, pd.Series) and item.dtype == object:  # Its own copy would share the cells.
        return pd.Series(list(map(_copied, item)), item.index, object, item.name)
    try:
        return copy.deepcopy(item)
    except TypeError:  # It is a handle, such as an open file's.
        return item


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
    if isinstance(first, pd.Series) and module is None:
        return pd.DataFrame(items).infer_objects()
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
