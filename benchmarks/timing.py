"""What the benchmarks share."""

import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def timed(run: Callable[..., Any], *arguments: object, **keywords: object) -> tuple[float, Any]:
    """Seconds, and the result."""
    start = time.perf_counter()
    result = run(*arguments, **keywords)
    return time.perf_counter() - start, result


def best_of(rounds: int, **contestants: Callable[[], object]) -> dict[str, float]:
    """Each one's shortest time in seconds. They take turns, so that a busy moment hits all alike."""
    best = dict.fromkeys(contestants, float("inf"))
    for _ in range(rounds):
        for name, run in contestants.items():
            best[name] = min(best[name], timed(run)[0])
    return best


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    model = re.search(r"model name\s*: (.*)", info)
    features = [name for name in ("avx2", "avx512_bf16", "amx_bf16") if name in info]
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {' '.join(features)}"
