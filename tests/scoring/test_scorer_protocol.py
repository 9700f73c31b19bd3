from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lesionprobe as lp
from lesionprobe.cli import main
from lesionprobe.project.config import resolve_config
from lesionprobe.scoring.block_scores import makers_of
from lesionprobe.scoring.checked_search import Search
from lesionprobe.scoring.comparison import Comparison
from lesionprobe.scoring.scorer import score_apart
from lesionprobe.scoring.variants import projection_energy

RNG = np.random.default_rng(0)
BANK, QUERIES = RNG.normal(size=(600, 24)).astype(np.float32), RNG.normal(size=(70, 24)).astype(np.float32)
# G is scored, and has no token in the bank.
COMPARISON = Comparison(
    BANK, np.repeat(list("ABCDEF"), 100), QUERIES, np.repeat(list("ABCDEFG"), 10), Search()
)


class FromTheMean:
    def __init__(self, scale=1):
        self.scale = scale

    def fit(self, bank):
        self.mean = bank.mean(axis=0)
        bank[:] = 0  # No other fit may notice.

    def score(self, tokens):
        return self.scale * np.linalg.norm(tokens - self.mean, axis=1)


def scores_of(entry, folds=32, rank=4):
    ((name, make),) = makers_of([entry], 5, rank, Search()).items()
    return score_apart(name, make, COMPARISON, folds)


@pytest.mark.parametrize(
    ("entry", "scale"),
    [(FromTheMean, 1), (FromTheMean(2), 2), (partial(FromTheMean, 3), 3), (lambda: FromTheMean(4), 4)],
)
def test_a_users_scorer_meets_every_patient_but_the_one_it_scores(entry, scale):
    means = [BANK[COMPARISON.bank_patients != patient].mean(axis=0) for patient in COMPARISON.query_patients]
    assert scores_of(entry) == pytest.approx(scale * np.linalg.norm(QUERIES - means, axis=1), rel=1e-5)


def test_patients_are_left_out_in_groups_when_there_are_many():
    class Spy:
        def fit(self, bank, patients):
            self.code = sum(2 ** "ABCDEF".index(name) for name in set(patients))

        def score(self, tokens):
            return np.full(len(tokens), self.code)

    codes = scores_of(Spy, folds=3).astype(int)[::10]
    assert not any(code & 2**place for place, code in enumerate(codes[:6]))
    assert [code.bit_count() for code in codes.tolist()] == [4] * 6 + [6]


@pytest.mark.parametrize(
    ("name", "base", "settings"),
    [("knn", lp.Knn, [5]), ("residual", lp.Residual, [4]), ("residual_centred", lp.Residual, [4, True])],
)
def test_a_built_in_shortcut_gives_what_fit_and_score_give(name, base, settings):
    class Plain(base):
        def score(self, tokens):
            return super().score(tokens) + 1

    assert scores_of(Plain(*settings)) == pytest.approx(scores_of(name) + 1, rel=1e-4)


def test_knn_is_the_mean_distance_to_the_nearest():
    expected = np.sort(cdist(QUERIES[:10], BANK[100:]), axis=1)[:, :5].mean(axis=1)
    assert scores_of("knn")[:10] == pytest.approx(expected, rel=1e-4)


def test_projection_energy_is_the_variant_of_that_name():
    variant = dict(projection_energy(COMPARISON, 5))["projection_energy@share=0.05,rank=8"]
    assert scores_of("projection_energy") == pytest.approx(variant, rel=1e-4)


def test_a_block_that_is_narrower_than_the_rank_takes_half_its_width():
    assert scores_of("residual", rank=64) == pytest.approx(scores_of("residual", rank=12))


def faulty(score=None, fit=None):
    methods = {name: method for name, method in (("score", score), ("fit", fit)) if method}
    return type("Faulty", (FromTheMean,), methods)


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (type("Empty", (), {}), "no method fit and no score"),
        (type("Needy", (FromTheMean,), {"__init__": lambda self, k: None}), "with no arguments"),
        (faulty(lambda self, tokens: None), "not None"),
        (faulty(lambda self, tokens: tokens), r"not shape \(128, 96\)"),
        (faulty(lambda self, tokens: np.full(len(tokens), np.nan)), "NaN or infinity for 128 of 128"),
        (faulty(lambda self, tokens: self.missing), r"AttributeError.*test_scorer_protocol\.py, line \d+"),
        (faulty(lambda self, tokens: np.ones(len(tokens))), "the same score"),
        (faulty(lambda self, tokens: RNG.random(len(tokens))), "same tokens again"),
        (faulty(lambda self, tokens: tokens[:, 0] - tokens[:, 0].mean()), "tokens that come with it"),
        (faulty(fit=lambda self, bank: setattr(self, "mean", RNG.random(96))), "Two fits"),
        (faulty(fit=lambda self, bank: setattr(type(self), "mean", bank[0])), "second scorer changes"),
        (type("attention", (FromTheMean,), {}), "keep the name 'attention'"),
    ],
)
def test_the_check_names_a_fault(scorer, message):
    with pytest.raises(lp.InputError, match=message):
        lp.check_scorer(scorer)


def test_the_check_passes_a_sound_scorer_and_remarks_on_its_sign(tmp_path, monkeypatch, capsys):
    assert lp.check_scorer(FromTheMean) == lp.check_scorer("residual_centred") == []
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "signs.py").write_text(
        "import lesionprobe as lp\nclass Near(lp.Knn):\n    def score(self, t): return -super().score(t)"
    )
    main(["check", "scorer", "signs:Near"])
    assert "Higher must mean more likely a lesion" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"depth": {"scorers": ["KNN"]}}, "Did you mean 'knn'"),
        ({"depth": {"scorers": ["implant"]}}, "not chosen here"),
        ({"depth": {"scorers": ["lost:Mine"]}}, r"no lost\.py"),
        ({"depth": {"scorers": ["json.py:Mine"]}}, "without '.py'"),
        ({"depth": {"scorers": ["json:Mine", "csv:Mine"]}}, "Two scorers are named 'Mine'"),
        ({"depth": {"regions": ["lungs"]}}, "'lungs' is not one of"),
        ({"cohort": {"anatomy": "Chest"}}, "'Chest' is not one of"),
        ({"cohort": {"anatomy": "lost:Liver"}}, r"cohort\.anatomy: .*no lost\.py"),
    ],
)
def test_a_wrong_name_in_the_config_is_explained(config, message):
    with pytest.raises(lp.InputError, match=message):
        resolve_config(config)
