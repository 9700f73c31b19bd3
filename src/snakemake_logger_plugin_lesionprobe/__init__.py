"""`--logger lesionprobe`: a line of progress now and then, beside Snakemake's warnings and errors.

Snakemake finds a plugin by its package's name, so this one cannot lie within `lesionprobe`.
"""

import logging
import sys
import time

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

_SECONDS = 8  # between two lines of progress
_WORTH_SAYING = ("Nothing to be done", "Disk:")
_SAID_BY_THE_JOB = "RuleException:\nCalledProcessError"


class LogHandler(LogHandlerBase):
    writes_to_stream = has_filter = True
    writes_to_file = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        self._start, self._next, self._steps = time.monotonic(), 0.0, ""

    def emit(self, record: logging.LogRecord) -> None:
        event, facts, seconds = getattr(record, "event", None), vars(record), time.monotonic() - self._start
        if event == LogEvent.PROGRESS:
            self._steps = f" ({facts['done']} of {facts['total']} steps done)"
        elif event == LogEvent.JOB_INFO:
            if seconds >= self._next:
                self._next, name = seconds + _SECONDS, facts["rule_name"].replace("_", " ")
                print(f"{seconds // 60:3.0f}:{int(seconds % 60):02d}  {name}{self._steps}", file=sys.stderr)
        elif event == LogEvent.JOB_ERROR:
            print(
                f"The step {facts['rule_name']} failed. See {' and '.join(facts['log']) or 'above'}.",
                file=sys.stderr,
            )
        elif str(record.msg).startswith(_SAID_BY_THE_JOB):
            return
        elif record.levelno >= logging.WARNING or (not event and str(record.msg).startswith(_WORTH_SAYING)):
            print(self.format(record), file=sys.stderr)
