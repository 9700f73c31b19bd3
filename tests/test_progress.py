import re
import subprocess
import sys
from pathlib import Path

from lesionprobe.base.heartbeat import Heartbeat


def test_the_estimate_follows_the_pace_of_each_loop():
    now = [0.0]
    heartbeat, lines = Heartbeat(lambda: now[0]), []
    for _ in heartbeat.count("abc", "folds"):
        for _ in heartbeat.count(iter(range(4)), "steps", 4):
            now[0] += 10
            lines.append(heartbeat.line())
            now[0] += 20
    assert lines[0] == "00:10 so far; folds: 0 of 3; steps: 0 of 4"
    assert lines[5] == "02:40 so far; folds: 1 of 3, about 03:20 left; steps: 1 of 4, about 01:20 left"
    assert heartbeat.line() == "06:00 so far"


def test_a_slow_item_never_makes_the_estimate_negative_and_a_loop_that_is_left_is_forgotten():
    now = [0.0]
    heartbeat = Heartbeat(lambda: now[0])
    for seconds in heartbeat.count([5, 500], "scans"):
        now[0] += seconds
        if seconds == 500:
            assert heartbeat.line() == "08:25 so far; scans: 1 of 2, about 00:00 left"
            break
    assert heartbeat.line() == "08:25 so far"


JOB = """
import sys, time
from pathlib import Path
from lesionprobe.base import heartbeat
from lesionprobe.base.jobs import job, progress

heartbeat.FIRST_SECONDS = heartbeat.LONGEST_SECONDS = float(sys.argv[2])
with job(sys.argv[1]):
    for item in progress(range(3), "blocks"):
        while sys.argv[3] == "long" and item == 1 and "1 of 3" not in Path(sys.argv[1]).read_text():
            time.sleep(0.01)
"""


def run_job(folder, pause, length):
    log = Path(folder, "results/logs/embed/vit.log")
    log.parent.mkdir(parents=True)
    command = [sys.executable, "-c", JOB, log, pause, length]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=60
    ).stderr, log.read_text()


def test_a_job_speaks_on_the_terminal_and_in_its_log_while_one_item_is_at_work(tmp_path):
    terminal, log = run_job(tmp_path, "0.01", "long")
    line = r"\d\d:\d\d so far; blocks: 1 of 3, about \d\d:\d\d left$"
    assert re.search(f"^embed/vit: {line}", terminal, re.M)
    assert re.search(line, log, re.M)


def test_a_short_job_is_silent_and_does_not_wait_for_its_first_line(tmp_path):
    terminal, log = run_job(tmp_path, "600", "short")
    assert terminal == ""
    assert log.count("\n") == 1


SET_UP_BY_OTHERS = """
import logging, sys
from lesionprobe.base.jobs import job, log

logging.basicConfig(level=logging.INFO)
with job(sys.argv[1]):
    logging.getLogger("library").warning("their warning")
    logging.basicConfig(force=True)
    log.info("our line")
"""


def test_the_log_is_written_whoever_sets_up_logging_before_or_during_the_job(tmp_path):
    done = subprocess.run([sys.executable, "-c", SET_UP_BY_OTHERS, tmp_path / "job.log"], capture_output=True)
    lines = [
        line.split(" ", 2)[2].partition(";")[0] for line in (tmp_path / "job.log").read_text().splitlines()
    ]
    assert (lines, done.stderr) == (["their warning", "our line", "done"], b"")


BUSY = """
import sys, time
from lesionprobe.base.jobs import job
from lesionprobe.base.stopwatch import SEARCH, stopwatch

clock = iter([2, 3, 7, 8, 9, 12.5])
time.process_time = lambda: next(clock)
with job(sys.argv[1]):
    for _ in range(2):
        with stopwatch(SEARCH):
            pass
"""


def test_the_last_line_of_a_log_says_where_the_processor_time_went(tmp_path):
    subprocess.run([sys.executable, "-c", BUSY, tmp_path / "job.log"], check=True)
    expected = "starting 2.0, forward passes 0.0, searches 5.0, training 0.0, other 5.5\n"
    assert (tmp_path / "job.log").read_text().endswith(expected)
