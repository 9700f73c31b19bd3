"""Models of `transformers` against that library's own forward pass, and against the same weights in timm."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn import functional

from lesionprobe.base.errors import InputError
from lesionprobe.base.hashing import checksum
from lesionprobe.detection.probe.canvas_encoder import CanvasEncoder
from lesionprobe.detection.settings import PlaneSettings
from lesionprobe.encoders.catalog import BUILT_IN, Backbone, resolve_backbones
from lesionprobe.encoders.running.encoder_check import check_encoder
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.encoders.running.loading import load_encoder
from lesionprobe.encoders.weights.prepared import copy_weights
from lesionprobe.encoders.weights.sources import load_network, prepare_weights

VIT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT |= {"image_size": 64, "patch_size": 16}
TEXT = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
STAGES = {"hidden_sizes": [8, 12, 16, 20], "depths": [1] * 4}
CONFIGS = {
    "vit": lambda: transformers.ViTConfig(**VIT),
    "mae": lambda: transformers.ViTMAEConfig(**VIT),
    "registers": lambda: transformers.Dinov2WithRegistersConfig(**VIT),
    "dinov3": lambda: transformers.DINOv3ViTConfig(**VIT, num_register_tokens=4),
    "clip": lambda: transformers.CLIPConfig(vision_config=VIT, text_config=TEXT),
    "siglip": lambda: transformers.SiglipVisionConfig(**VIT),
    "resnet": lambda: transformers.ResNetConfig(**STAGES, embedding_size=8, layer_type="basic"),
    "convnext": lambda: transformers.ConvNextConfig(**STAGES),
    "swin": lambda: transformers.SwinConfig(embed_dim=6, depths=[1, 1], num_heads=[1, 1], image_size=56),
}
MEAN, STD = [0.2, 0.4, 0.6], [0.5, 0.3, 0.1]
PICTURES = torch.rand(2, 64, 64, generator=torch.Generator().manual_seed(0))


def saved(kind, folder):
    torch.manual_seed(1)
    model = transformers.AutoModel.from_config(CONFIGS[kind]()).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight += 0.1 * torch.randn_like(weight) * ("norm" in name)
    model.save_pretrained(folder)
    transformers.ViTImageProcessor(image_mean=MEAN, image_std=STD).save_pretrained(folder)
    return model, resolve_backbones([{"name": kind, "transformers": str(folder)}])[kind]


def normalised(pictures):
    return (pictures[:, None] - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1)


@pytest.mark.parametrize(("name", "grid"), [("dinov2-small", 6), ("vit-base", 4)])
@pytest.mark.slow
def test_a_published_vit_gives_the_tokens_and_attention_of_the_built_in_one(weights_of, name, grid):
    built_in = FrozenEncoder(BUILT_IN[name], weights_of(BUILT_IN[name]), grid, "cpu", "float32")
    backbone = Backbone("hf", transformers=BUILT_IN[name].repository)
    network, digest = load_network(backbone)
    ours, theirs = FrozenEncoder(backbone, network, grid, "cpu", "float32")(PICTURES), built_in(PICTURES)
    assert digest == BUILT_IN[name].sha256
    np.testing.assert_allclose(ours.tokens, theirs.tokens, atol=2e-3)
    np.testing.assert_allclose(ours.attention, theirs.attention, rtol=5e-3, atol=1e-6)


@pytest.mark.slow
def test_a_published_resnet_gives_its_stages():
    entry = {"name": "hf", "transformers": "microsoft/resnet-50"}
    encoder = load_encoder(entry, size=64, grid=1 + 64 // 32, device="cpu", precision="float32")
    assert (encoder.size, encoder.widths) == (65, (256, 512, 1024, 2048))
    picture = torch.rand(65, 65, generator=torch.Generator().manual_seed(0))
    processor = transformers.AutoImageProcessor.from_pretrained("microsoft/resnet-50")
    inputs = processor(255 * picture.expand(3, -1, -1), do_resize=False, return_tensors="pt")
    with torch.no_grad():
        last = transformers.AutoModel.from_pretrained("microsoft/resnet-50")(**inputs).last_hidden_state
    # The middle patch and the middle cell lie on the same pixel.
    np.testing.assert_allclose(
        encoder(picture).tokens[3, 0, 4], functional.normalize(last[:, :, 1, 1])[0], atol=1e-3
    )


@pytest.mark.parametrize("kind", CONFIGS)
@pytest.mark.slow
def test_a_saved_model_needs_only_its_prepared_file(kind, tmp_path):
    model, backbone = saved(kind, tmp_path / "model")
    assert str(tmp_path / "model/model.safetensors") in backbone.local_files
    expected = check_encoder(backbone, size=64, device="cpu")(PICTURES)
    prepare_weights(backbone, tmp_path / "prepared")
    shutil.rmtree(tmp_path / "model")
    for name in "ab":
        copy_weights(tmp_path / "prepared", tmp_path / name)
    assert checksum(tmp_path / "a") == checksum(tmp_path / "b")
    encoding = FrozenEncoder(backbone, tmp_path / "a", 4, "cpu", "float32", size=64)(PICTURES)
    np.testing.assert_allclose(encoding.tokens, expected.tokens, atol=1e-3)
    assert (encoding.attention is None) == (kind in ("siglip", "resnet", "convnext", "swin"))
    if kind in ("vit", "registers", "dinov3", "siglip"):
        last = model(normalised(PICTURES)).last_hidden_state[:, -16:].detach()
        np.testing.assert_allclose(encoding.tokens[-1], functional.normalize(last, dim=-1), atol=1e-3)
    detector = CanvasEncoder(backbone, tmp_path / "a", PlaneSettings(pixel_mm=5, depth=2), "cpu")
    assert detector.tokens_at(torch.rand(3, 80, 80), torch.tensor([0, 24]), [1, 2]).isfinite().all()


def test_missing_weights_are_not_left_random(tmp_path):
    _, backbone = saved("vit", tmp_path)
    state = load_file(tmp_path / "model.safetensors")
    del state["layernorm.weight"]
    save_file(state, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 of the model's weights.*layernorm\.weight"):
        load_encoder(backbone)


def test_the_scaling_is_never_guessed(tmp_path):
    _, backbone = saved("vit", tmp_path)
    expected = load_encoder(backbone, size=64)(PICTURES).tokens
    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(InputError, match="give `mean` and `std`"):
        load_encoder(backbone)
    given = {"name": "own", "transformers": str(tmp_path), "mean": MEAN, "std": STD}
    np.testing.assert_array_equal(load_encoder(given, size=64)(PICTURES).tokens, expected)


def test_what_is_no_vision_model_or_no_model_is_refused(tmp_path):
    entry = {"name": "own", "transformers": str(tmp_path), "mean": MEAN, "std": STD}
    with pytest.raises(InputError, match=r"cannot load .* `save_pretrained`"):
        load_encoder(entry)
    transformers.BertModel(transformers.BertConfig(**TEXT)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="BertModel is not a vision model"):
        load_encoder(entry)
