"""Runs each job's script in a fork of a process that has already imported the large libraries.

On the tests' tiny cohorts, those imports are most of a job's time. The package itself is imported afresh
by every job. The argument is a listening socket, and the server ends when its input closes.
"""

import gc
import json
import os
import runpy
import select
import signal
import socket
import sys
import traceback
from importlib import import_module
from pathlib import Path

import torch
from threadpoolctl import ThreadpoolController

LIBRARIES = "highdicom nibabel pandas pyarrow.parquet scipy.ndimage scipy.stats seaborn SimpleITK timm zarr"


def run(client, pools):
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
    script, folder, environment = json.loads(client.makefile("rb").readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    pools.limit(limits=int(environment["OMP_NUM_THREADS"]))
    torch.set_num_threads(int(environment["OMP_NUM_THREADS"]))
    sys.path[0] = str(Path(script).parent)
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
        return int(bool(stop.code))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def serve(listener):
    for name in (*LIBRARIES.split(), "sklearn.cluster", "sklearn.linear_model", "snakemake.script"):
        import_module(name)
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
