"""A working directory in which tests run the real workflow."""

import atexit
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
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

# Every Python of an offline run reads this first. It exits, since a library would swallow an error.
OFFLINE = """
import os, sys

def refuse(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple)):
        print("This job needs the network:", arguments, file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(refuse)
"""


@cache
def warm_start():
    """The variables under which jobs start from `warm/job_server.py`, which this starts once."""
    if sys.platform != "linux":
        return {}
    folder, address = ROOT / "tests" / "warm", Path(tempfile.mkdtemp(), "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, folder / "job_server.py", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"OMP_NUM_THREADS": "1"},  # A pool of threads would not survive a fork.
        )
    atexit.register(server.communicate)
    atexit.register(shutil.rmtree, address.parent)
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    return {"JOB_SERVER": str(address), "PYTHONPATH": path, "LESIONPROBE_FORK": "0"}


class Workdir:
    """Runs start warm, unless a test changes `PYTHONPATH` or starts the `command` itself."""

    snakefile = ROOT / "Snakefile"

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
        return [*start, "-c2", "-s", self.snakefile, "-d", self.path]

    def attempt(self, *arguments, **variables):
        warm = self.environment.get("PYTHONPATH") == os.environ.get("PYTHONPATH")
        return subprocess.run(
            self.command(*arguments),
            env=self.environment | variables | (warm_start() if warm else {}),
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, *arguments, **variables):
        done = self.attempt(*arguments, **variables)
        assert done.returncode == 0, done.stdout[-6000:]
        return done.stdout

    def run_offline(self, *arguments):
        """With no network, and without the cache of models."""
        with tempfile.TemporaryDirectory() as folder:
            (guard := Path(folder, "sitecustomize.py")).write_text(OFFLINE)
            path = os.pathsep.join(filter(None, [folder, self.environment.get("PYTHONPATH")]))
            log = self.run(*arguments, PYTHONPATH=path, OFFLINE=str(guard), HF_HUB_CACHE=folder)
        assert not re.search("rule (download_series|write_terms|fetch_weights|prepare_refiner):", log)
        return log

    def pending(self, *arguments):
        """The rules that a run would execute."""
        return set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", self.run(*arguments, "-n"), re.M))

    def table(self, name):
        return read_table(self.path / "results" / "tables" / f"{name}.tsv")

    def copy(self, path):
        shutil.copytree(self.path, path)
        return Workdir(path)
