"""A working directory in which tests run the real workflow."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from lesionprobe.files.tables import read_table

ROOT = Path(__file__).resolve().parents[1]

# An untrained ViT that costs nothing to run, for tests of the workflow and not of a model.
TINY = {
    "name": "tiny",
    "architecture": "vit_tiny_patch16_224",
    "untrained": True,
    "model_args": {"depth": 3, "embed_dim": 48},
}


class Workdir:
    def __init__(self, path, config=None):
        self.path = path
        self.environment = dict(os.environ)
        path.mkdir(parents=True, exist_ok=True)
        if config is not None:
            self.configure(config)

    def configure(self, config):
        (self.path / "config.yaml").write_text(yaml.safe_dump(config))

    def command(self, *arguments):
        start = [sys.executable, "-m", "snakemake", *arguments]
        return [*start, "-c2", "-s", ROOT / "Snakefile", "-d", self.path]

    def attempt(self, *arguments):
        return subprocess.run(
            self.command(*arguments),
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stdout[-6000:]
        return done.stdout

    def pending(self, *arguments):
        """The rules that a run would execute."""
        return set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", self.run(*arguments, "-n"), re.M))

    def table(self, name):
        return read_table(self.path / "results" / "tables" / f"{name}.tsv")

    def copy(self, path):
        shutil.copytree(self.path, path)
        return Workdir(path)
