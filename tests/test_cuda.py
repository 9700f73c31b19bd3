"""Each model on a real GPU, against itself on the CPU. These need neither zarr, pydicom nor a download."""

import numpy as np
import pytest
import timm
import torch
from latent_phantom import changing_cohort
from safetensors.torch import save_file
from tube_lung import BALL, lung, top_of

import lesionprobe as lp
from lesionprobe.anatomy.chest.chest_anatomy import Chest
from lesionprobe.detection.features import Features, Labelled
from lesionprobe.detection.head.decoder import fit_decoder
from lesionprobe.detection.networks.ensemble import Networks
from lesionprobe.detection.networks.unet_fit import fit_network
from lesionprobe.detection.networks.volume_samples import scan_samples
from lesionprobe.detection.refiner.protocol import Prompt
from lesionprobe.detection.refiner.sam2 import _PARTS, Sam2
from lesionprobe.encoders.backends.timm_networks import timm_network
from lesionprobe.encoders.catalog import Backbone
from lesionprobe.encoders.running.frozen import FrozenEncoder
from lesionprobe.forecast.audit.by_patient import audit_patients
from lesionprobe.forecast.model.baseline import BaselineSettings, fit_baseline
from lesionprobe.forecast.model.occlusion import fixed_patterns
from lesionprobe.forecast.model.training import TrainingSettings, train_correction

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
PICTURES = np.random.default_rng(0).random((5, 224, 224), np.float32)


@pytest.mark.parametrize("architecture", ["vit_small_patch16_224", "resnet18"])
@pytest.mark.parametrize(("precision", "most"), [("float32", 5e-5), ("bfloat16", 0.03)])
def test_an_encoder_gives_the_tokens_of_the_cpu(architecture, precision, most):
    def tokens(device, precision):
        torch.manual_seed(0)
        backbone = Backbone("own", architecture=architecture)
        network = timm_network(timm.create_model(architecture, num_classes=0).eval(), backbone)
        return FrozenEncoder(backbone, network, 14, device, precision)(PICTURES).tokens.astype(float)

    # Tokens are stored in float16. TF32 would move a ResNet's by 5e-4.
    assert np.median(np.linalg.norm(tokens("cuda", precision) - tokens("cpu", "float32"), axis=-1)) < most


def test_the_search_gives_the_distances_of_the_cpu():
    bank, queries = np.random.default_rng(0).normal(size=(2, 5000, 96)).astype(np.float32)
    np.testing.assert_allclose(
        *(lp.knn_distance(bank, queries, device=one) for one in ("cuda", "cpu")), rtol=1e-5
    )


@pytest.mark.parametrize(("precision", "most"), [("float32", 1e-3), ("bfloat16", 0.05)])
def test_the_refiner_gives_the_outlines_of_the_cpu(tmp_path, precision, most):
    from transformers import Sam2Config, Sam2Model

    torch.manual_seed(0)
    model = Sam2Model(config := Sam2Config(initializer_range=0.1))
    state = {
        key: value.half().contiguous() for key, value in model.state_dict().items() if key.startswith(_PARTS)
    }
    save_file(state, tmp_path / "sam", {"config": config.to_json_string()})
    picture, prompts = np.dstack(PICTURES[:3]), [Prompt(box=(40, 50, 120, 140)), Prompt(inside=((80, 90),))]
    ours, theirs = (
        Sam2(tmp_path / "sam", *own).outlines(picture, prompts)[0]
        for own in (("cuda", precision), ("cpu", "float32"))
    )
    assert np.abs(ours - theirs).mean() < most * theirs.std() / 0.25


def test_a_3d_network_that_was_fitted_there_finds_a_ball_on_either_device(tmp_path):
    chest, rng = Chest(), np.random.default_rng(0)
    samples = [next(scan_samples(str(seed), lung(seed), chest, rng)) for seed in (1, 2)]
    scans = [sample.to(torch.device("cuda")) for _, sample in samples]
    network = fit_network(scans, [], samples[0][0], 3200, 0, chest.implant_crops, chest.ceiling)
    Networks([network], [], [], chest.ceiling).save(tmp_path / "networks")
    ours, theirs = (
        Networks.open(tmp_path / "networks").by_scale(lung(ball_mm=7), one)["fine"] for one in ("cuda", "cpu")
    )
    assert top_of(ours) == pytest.approx(BALL, abs=3.5)
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_a_head_that_was_fitted_there_outlines_what_its_tokens_show():
    noise = torch.Generator().manual_seed(0)
    lesion = torch.rand(12, 8, 8, generator=noise) < 0.2
    tokens = (torch.randn(12, 8, 8, 16, generator=noise) + 3 * lesion[..., None]).half()
    cells, target = torch.zeros(12, 32, 32).half(), lesion.repeat_interleave(4, 1).repeat_interleave(4, 2)
    features = Features(tokens, torch.ones_like(lesion), cells, cells, cells, (0, 0, 1), True, 0)
    decoder = fit_decoder([([Labelled(features, target.half())], 1)], False, 150, 0, "cuda")
    assert decoder.adds.is_cuda and ((decoder.logits(features) > 0) == target).float().mean() > 0.93


def test_a_forecast_that_was_fitted_there_is_audited_as_on_the_cpu():
    cohort = changing_cohort(40, 0, 0.05, 0.3, 1)
    train, audited = (cohort.take(np.arange(40) % 4 != 0), cohort.take(np.arange(40) % 4 == 0))
    baseline, held_out = fit_baseline(train, BaselineSettings(ranks=[4], penalties=[1, 10], folds=3), 0)
    settings = TrainingSettings(width=24, blocks=1, epochs=30, batch=8, learning_rate=1e-2, shares=[0])
    models = [(baseline, train_correction(train, held_out, settings, 0, device="cuda"), train)]
    audit = {"permutations": 2, "average": "predictions", "interval": "donors", "resamples": 1000}
    ours, theirs = (
        audit_patients(models, audited, fixed_patterns([0], 1, 0, 1), audit, 0, device=one)[
            "complete"
        ].contrasts
        for one in ("cuda", "cpu")
    )
    np.testing.assert_allclose(ours.estimate, theirs.estimate, atol=1e-3)
    assert ours.query("region == 'core' & contrast == 'patient'").ci_low.item() > 0
