"""Python reads this first. If it was started for a job's script, it hands that to `job_server.py`."""

import os
import sys

if ".snakemake/scripts/" in sys.orig_argv[-1]:
    import json
    import socket
    from pathlib import Path

    with socket.socket(socket.AF_UNIX) as server:
        server.connect(os.environ["JOB_SERVER"])
        socket.send_fds(server, [b"."], [0, 1, 2])
        server.sendall(json.dumps([sys.orig_argv[-1], str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
        status = server.recv(1)
    os._exit(status[0] if status else 1)
