"""What the project says about its dependencies agrees with its code and with the installed wheels."""

import re
import tomllib

from workdir import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def test_nothing_that_a_user_runs_imports_faiss():
    """Beside torch, its OpenMP runtime crashes on macOS."""
    paths = [*ROOT.glob("src/**/*.py"), *ROOT.glob("workflow_scripts/*.py"), *ROOT.glob("rules/*.smk")]
    importing = re.compile(r"^\s*(import|from) .*\bfaiss\b|import\w*\(.faiss", re.M)
    assert [path.name for path in paths if importing.search(path.read_text(encoding="utf-8"))] == []
    assert not any("faiss" in one for one in PROJECT["dependencies"])
