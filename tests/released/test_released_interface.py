"""A program written against a release still runs: its names, flags, config keys, targets and columns."""

import re
from functools import cache
from pkgutil import resolve_name

import pandas as pd
import pytest
from released.columns import assert_released_columns
from released.config_keys import looked_up, resolved, write_named_files
from released.kept import RELEASES
from released.surface import broken_calls, documented_calls, unparsed
from workdir import Workdir

from lesionprobe.base.errors import InputError
from lesionprobe.project import config

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)

# Defaults that are now spelled otherwise and mean the same for what a release could run.
# Null is the anatomy's own, which for the chest is the released one.
RESPELLED = {"depth.regions": None, "input.window": None}
# CHANGELOG.md gives the step back.
CHANGED = {
    "depth.cause_block": None,
    "detect.labelled": "auto",
    "detect.backbone": "auto",
    "detect.draws": 2,
    "detect.crops": 24000,
    "explorer.size": 4096,
}
# What the manual shows beside the package's own names.
IMPORTS = [
    "files.storage:Store",
    "files.tables:read_table",
    "encoders.encoder:Encoding",
    "project.layout:workflow_dir",
    "scoring.neighbours:nearest_distances",
]


def test_both_releases_are_recorded():
    assert {"ab448c0", "8a1eee1"} <= {release.name for release in RELEASES}


@pytest.mark.parametrize("name", IMPORTS)
def test_a_documented_import_works(name):
    assert callable(resolve_name(f"lesionprobe.{name}"))


@each_release
def test_a_documented_name_takes_its_old_calls(release):
    today, released = documented_calls(), release.listing("calls")
    broken = {f"{name}: {why}" for name, was in released.items() for why in broken_calls(was, today[name])}
    assert broken <= {"depth_curve: pixel_mm defaults to None, not 1.0"}  # See CHANGELOG.md.


@pytest.mark.parametrize(
    ("present", "why"),
    [
        ("(a, b=1, d=2, *, c=..., e=3)", []),
        ("(a=0, b=1, c=5)", []),
        ("(a, b=1)", ["c is gone"]),
        ("(a, d=0, b=1, *, c=...)", ["b is no longer argument 2"]),
        ("(a, /, b=1, *, c=...)", ["a cannot be given by name"]),
        ("(a, b, *, c=...)", ["b has lost its default"]),
        ("(a, b=2, *, c=...)", ["b defaults to 2, not 1"]),
        ("(a, b=1, *, c=..., d)", ["d is new and has no default"]),
    ],
)
def test_a_signature_may_grow_but_not_change(present, why):
    assert list(broken_calls("(a, b=1, *, c=...)", present)) == why


@each_release
def test_every_flag_parses(release):
    for line in release.listing("commands"):
        assert not unparsed(line), line


@each_release
@pytest.mark.slow
def test_every_config_value_is_accepted_as_it_is(release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "load_schema", cache(config.load_schema))
    write_named_files()
    broken = []
    for key, entry in release.listing("config").items():
        for value in entry["accepts"]:
            try:
                if (now := resolved(key, value)) != value:
                    broken.append(f"{key}: {value!r} becomes {now!r}")
            except InputError as error:
                broken.append(f"{key}: {value!r} is refused: {error}")
    assert not broken, "\n".join(broken)


@each_release
def test_every_default_is_the_same(release):
    keys, today = release.listing("config"), config.resolve_config({})
    released = {
        key: (RESPELLED | CHANGED).get(key, entry["default"])
        for key, entry in keys.items()
        if "default" in entry
    }
    assert {key: looked_up(today, key) for key in released} == released


@each_release
@pytest.mark.slow
def test_every_target_and_result_file_has_a_rule(release, tmp_path):
    targets = release.listing("targets")
    # The files of one series are no targets: see CHANGELOG.md.
    files = [path for path in targets["files"] if not re.search("[0-9a-f]{16}", path)]
    log = Workdir(tmp_path, targets["config"]).run(*targets["named"], *files, "-n")
    assert set(targets["named"]) <= set(re.findall(r"^(?:local)?rule (\w+):", log, re.M))


def test_a_lost_column_or_table_is_noticed(tmp_path):
    with pytest.raises(AssertionError, match="holds no released table"):
        assert_released_columns(tmp_path)
    path = tmp_path / "tables/auroc.tsv"
    path.parent.mkdir()
    columns = {
        one for own in RELEASES for one in own.listing("columns")["tables/auroc.tsv"]["columns"].split()
    }
    table = pd.DataFrame(columns=["new", *columns])
    table.to_csv(path, sep="\t", index=False)
    assert_released_columns(tmp_path)
    with pytest.raises(AssertionError, match="localize no longer writes tables/selection"):
        assert_released_columns(tmp_path, "localize")
    table.drop(columns="ci_low").to_csv(path, sep="\t", index=False)
    with pytest.raises(AssertionError, match="tsv has lost ci_low"):
        assert_released_columns(tmp_path)
