"""Runs the tutorial as its reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
from workdir import ROOT

import lesionprobe as lp


def test_the_tutorial_runs_and_its_two_ways_agree(tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    script, commands = [], []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "sh":
            commands.append(shlex.split(code))
        elif language == "yaml" or code.startswith("# my_scorers.py"):
            (tmp_path / ("config.yaml" if language == "yaml" else "my_scorers.py")).write_text(code)
        else:
            script.append(code)
    (tmp_path / "tutorial.py").write_text("\n".join([*script, "table.to_pickle('table.pickle')"]))
    printed = subprocess.check_output([sys.executable, "tutorial.py"], cwd=tmp_path, text=True)
    assert printed.startswith("(4, 2, 196, 512)") and (tmp_path / "depth_curve.png").is_file()
    for program, *arguments in commands:
        subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path, check=True)

    ours = pd.read_pickle(tmp_path / "table.pickle").set_index(["scorer", "block"]).auroc
    theirs = lp.Results(tmp_path).table("auroc").set_index(["scorer", "block"]).auroc
    assert ours["Mahalanobis"].max() > 0.9 and abs(ours["random", 0] - 0.5) < 0.1
    for scorer in ("knn", "Mahalanobis"):  # The files are rounded to 8 bits.
        assert (ours[scorer] - theirs[scorer]).abs().max() < 0.01
