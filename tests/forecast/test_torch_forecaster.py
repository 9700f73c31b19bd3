"""`p3_audit` with a torch module and with batches, against the same model called one patient at a time."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from lesionprobe import p3_audit
from lesionprobe.base.errors import InputError

RNG = np.random.default_rng(0)
HISTORY, TRAINING, FUTURE = RNG.normal(size=(3, 9, 2, 5, 5))
SUPPORT, DAYS = RNG.random((9, 5, 5)) < 0.5, RNG.uniform(1, 2, 9)


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2), nn.Dropout(0.5))
        self.sizes = []

    def forward(self, history, support, context):
        self.sizes.append(len(history))
        return self.layers(history) * support[:, None] * context["days"].view(-1, 1, 1, 1)


def audit(predict, convert=np.asarray, **options):
    history, support, future, training = map(convert, (HISTORY, SUPPORT, FUTURE, TRAINING))
    context = [{"days": days, "site": "A", "dose": None} for days in DAYS]
    return p3_audit(
        predict, history, support, context, future, training, regions={"core": support}, **options
    )


@pytest.fixture(scope="module")
def expected():
    model = Forecaster().eval()

    def predict(history, support, context):
        forecast = model.layers(torch.tensor(history[None]).float())[0].detach().numpy()
        return forecast * support * context["days"]

    return audit(predict)


@pytest.mark.parametrize(("convert", "batch_size"), [(np.asarray, 4), (torch.tensor, 1), (torch.tensor, 100)])
def test_a_module_in_training_mode_gives_the_same_audit_and_is_left_as_it_was(expected, convert, batch_size):
    model = Forecaster()
    model.layers[0].eval()
    found = audit(model, convert, batch_size=batch_size)
    pd.testing.assert_frame_equal(found.contrasts, expected.contrasts, atol=1e-6)
    assert [part.training for part in model.layers] == [False, True, True]
    assert model.layers[1].num_batches_tracked == 0 and torch.is_grad_enabled()
    assert min(batch_size, 10) <= max(model.sizes) <= batch_size


def test_a_module_in_bfloat16_gets_its_own_precision(expected):
    found = audit(Forecaster().bfloat16(), batch_size=4)
    assert found.contrasts.estimate.tolist() == pytest.approx(expected.contrasts.estimate.tolist(), abs=0.01)


def test_a_function_gets_batches_of_what_it_was_given():
    def predict(history, support, context):
        assert context["site"] == ["A"] * len(history) and context["dose"] is None
        return history * support[:, None]

    one_by_one = audit(lambda history, support, context: history * support)
    pd.testing.assert_frame_equal(audit(predict, batch_size=4).losses, one_by_one.losses)


def test_mistakes_with_batches_are_named():
    with pytest.raises(InputError, match="answered a batch of 4 with the shape"):
        audit(lambda history, support, context: history[0], batch_size=4)
    with pytest.raises(TypeError) as raised:
        audit(Forecaster())
    assert "give p3_audit a batch_size" in raised.value.__notes__[0]
