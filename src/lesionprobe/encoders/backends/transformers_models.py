"""Load a model of the `transformers` library. The library is an optional extra."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from lesionprobe.base.errors import InputError
from lesionprobe.encoders.backends.network import Network
from lesionprobe.encoders.backends.seeding import seeded
from lesionprobe.encoders.backends.transformers_networks import transformers_network
from lesionprobe.encoders.catalog import Backbone

# A checkpoint may lack these, because no token depends on them.
_UNUSED = ("pooler.", "mask_token", "num_batches_tracked", "logit_scale", "_projection.")


def from_pretrained(backbone: Backbone) -> tuple[Network, list[Path]]:
    """The published or saved model, and the files that its weights came from."""
    library, source = _library(), backbone.transformers
    try:
        config = library.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if backbone.untrained:
            model, missing = _build(backbone, config), []
        else:
            with seeded():
                model, report = library.AutoModel.from_pretrained(
                    source,
                    config=config,
                    key_mapping=_renaming(config),
                    output_loading_info=True,
                    trust_remote_code=False,
                )
            missing = sorted(key for key in report["missing_keys"] if not any(s in key for s in _UNUSED))
        folder = Path(library.utils.cached_file(source, "config.json")).parent
    except Exception as error:  # the hub client raises HTTP, OS and its own errors, with no common base
        raise InputError(
            f"transformers cannot load {source!r} for backbone {backbone.name!r}. Give a model's name on "
            f"huggingface.co, or a folder that `save_pretrained` wrote. {type(error).__name__}: {error}"
        ) from error
    if missing:
        raise InputError(
            f"backbone {backbone.name!r}: {source} lacks {len(missing)} of the model's weights, which would "
            f"be left random: {', '.join(missing[:5])}"
        )
    files = [] if backbone.untrained else sorted(folder.glob("*.safetensors")) or sorted(folder.glob("*.bin"))
    return transformers_network(model, backbone, *published_scaling(model, backbone)), files


def from_description(backbone: Backbone, description: str) -> Network:
    """The same architecture with random weights, without the hub or the folder."""
    saved = json.loads(description)
    config = _library().CONFIG_MAPPING[saved["config"]["model_type"]].from_dict(saved["config"])
    model = _build(backbone, config)
    return transformers_network(model, backbone, saved["mean"], saved["std"], saved.get("reading"))


def published_scaling(model: Any, backbone: Backbone) -> tuple[Sequence[float], Sequence[float]]:
    """The mean and deviation, for an image in [0, 1], that the model's image processor applies."""
    if backbone.mean and backbone.std:
        return backbone.mean, backbone.std
    source = backbone.transformers or model.name_or_path
    if not source:  # It was built from a config, so that nothing is published.
        return (0.0,), (1.0,)
    try:
        processor = _library().AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"backbone {backbone.name!r}: {source} has no image processor to say how its input is scaled. "
            "If it is a vision model, give `mean` and `std` in its entry."
        ) from error
    top = 255 * (processor.rescale_factor if getattr(processor, "do_rescale", False) else 1)
    normalises = getattr(processor, "do_normalize", False)
    mean, std = (processor.image_mean, processor.image_std) if normalises else (0, 1)
    mean, std = ((torch.tensor(one, dtype=torch.float64).flatten() / top).tolist() for one in (mean, std))
    return mean, std


def _renaming(config: Any) -> dict[str, str]:
    """Patterns for the keys of a model that was saved in a wrapper, or of SAM's encoder saved alone."""
    start = (
        "vision_encoder." if config.architectures in (["SamVisionEncoder"], ["SamHQVisionEncoder"]) else ""
    )
    return {r"^(?:module\.|_orig_mod\.)" + ("*" if start else "+"): start}


def _build(backbone: Backbone, config: Any) -> Any:
    with seeded():
        return _library().AutoModel.from_config(config, trust_remote_code=False)


def _library() -> Any:
    import transformers  # It takes seconds, which a job with another kind of model is spared.

    return transformers
