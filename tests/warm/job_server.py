"""Runs Snakemake, and each job's script, in a fork of a process that has already imported what they need.

On the tests' tiny cohorts, those imports are most of the time. The argument is a listening socket, and the
server ends when its input closes.
"""

import gc
import json
import logging
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import traceback
from importlib import import_module
from pathlib import Path

import torch
from huggingface_hub import constants
from threadpoolctl import ThreadpoolController

import lesionprobe

LIBRARIES = """highdicom nibabel pyarrow.parquet SimpleITK timm torch._dynamo zarr
sklearn.linear_model snakemake.cli snakemake.script
matplotlib.backends.backend_pdf matplotlib.backends.backend_svg"""


def run(client, pools):
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    arguments, folder, environment = json.loads(client.makefile("rb").readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    pools.limit(limits=(threads := int(environment.get("OMP_NUM_THREADS", 1))))
    torch.set_num_threads(threads)
    if "OFFLINE" in environment:
        constants.HF_HUB_CACHE = environment["HF_HUB_CACHE"]
        runpy.run_path(environment["OFFLINE"])
    try:
        if arguments[0] == "-m":
            sys.argv, sys.path[0] = arguments[1:], folder
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = str(Path(arguments[-1]).parent)
            runpy.run_path(arguments[-1], run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def serve(listener):
    own = (module.name for module in pkgutil.walk_packages(lesionprobe.__path__, "lesionprobe."))
    for name in (*LIBRARIES.split(), *(name for name in own if "transformers" not in name)):
        import_module(name)
    logging.basicConfig(handlers=[], level=logging.WARNING, force=True)  # Importing idc-index sets its own.
    pools = ThreadpoolController()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if os.fork() == 0:
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    status = run(client, pools)
                    sys.stdout.flush()
                    sys.stderr.flush()
                    client.send(bytes([status]))
                finally:
                    os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
