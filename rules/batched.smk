# Rules whose jobs each work on a batch of series.

import json
import os
import re
from functools import lru_cache

from lesionprobe.files import batches


@lru_cache(maxsize=1)
def read_work(path, written_ns):
    return json.loads(Path(path).read_bytes())


def scanned():
    """The scan's list of work and when it was written, which together key what is planned from it."""
    path = str(checkpoints.scan_cohort.get().output.work)
    return path, os.stat(path).st_mtime_ns


class Batched:
    """The inputs, output and parameters of a rule that works on batches of series. See files/batches.py.

    `step` is the rule's name, and `files` are the patterns of what it writes for every series. `seconds`
    guesses the work for a series from its `SeriesWork`, and `start_seconds` the cost of starting a job. A
    batch runs again when one of its series' `manifests` changes.
    """

    def __init__(self, step, files, seconds, start_seconds=2, manifests=("image",)):
        self.step, self.manifests = step, manifests
        self.receipt = BATCHES / f"{step}.{{batch}}.json"
        self.files = [pattern.removeprefix(RESULTS / "") for pattern in files]
        self.seconds, self.start_seconds = seconds, start_seconds
        self.plans, self.checked = {}, set()

    def plan(self):
        """The series of each batch."""
        scan = scanned()
        if scan not in self.plans:
            seconds = {series: self.seconds(work) for series, work in read_work(*scan).items()}
            self.plans[scan] = batches.plan_batches(seconds, self.start_seconds)
        return self.plans[scan]

    def receipts(self, wildcards):
        """Input: the receipts of all batches."""
        return self.receipts_within(batches.WHOLE)

    def receipt_of_series(self, wildcards):
        """Input: the receipt of the batch that holds `wildcards.series`."""
        if wildcards.series not in read_work(*scanned()):
            raise ValueError(f"The cohort has no series {wildcards.series}. See {COHORT['series']}.")
        return self.receipts_within(batches.address(wildcards.series))

    def receipts_within(self, batch):
        return [self.receipt.format(batch=name) for name in self.plan() if batches.overlap(name, batch)]

    def after(self, *earlier):
        """Input that the step's own job must have: the receipts of `earlier` steps for the same series."""

        def receipts(wildcards):
            self.check(wildcards)
            return [path for step in earlier for path in step.receipts_within(wildcards.batch)]

        return receipts

    def members(self, wildcards):
        if wildcards.batch not in self.plan():
            raise ValueError(f"{self.step} has no batch {wildcards.batch}, only {', '.join(self.plan())}.")
        work = read_work(*scanned())
        return {series: work[series] for series in self.plan()[wildcards.batch]}

    def batch(self, wildcards):
        """Parameter: the job's `Batch`."""
        sources = {
            series: "".join(work[kind] for kind in self.manifests)
            for series, work in self.members(wildcards).items()
        }
        return batches.Batch(series=sources, files=self.files)

    def memory(self, base=1000, *, file=0, image=0):
        """MB: `base`, and multiples of the batch's largest source file and largest image in `input.images`."""

        def mem_mb(wildcards, input, attempt):
            members = self.members(wildcards)
            records = batches.read_records(filter(os.path.exists, input.images if image else []))
            held = (
                file * work["largest_mb"] + image * records.get(series, {}).get("megabytes", 0)
                for series, work in members.items()
            )
            return attempt * round(base + max(held))

        return mem_mb

    def check(self, wildcards):
        """Snakemake sees only the receipt. So run a batch that lost a file, and pass `--force` on to series."""
        batch = self.batch(wildcards)
        if not workflow.is_main_process or wildcards.batch in self.checked:
            return
        self.checked.add(wildcards.batch)
        dag, own = workflow.dag, getattr(rules, self.step).rule
        receipt = own.output[0].apply_wildcards(dict(wildcards))
        whole = receipt in dag.forcefiles or any(self.named_by(one) for one in dag.forcerules)
        executing = workflow.executor_plugin and not (workflow.dryrun or workflow.touch)
        for series in batch["series"]:
            files = batches.series_files(receipt, batch, series)
            forced = whole or not dag.forcefiles.isdisjoint(map(str, files))
            if forced and executing:
                batches.forget(receipt, series)
            if forced or not all(map(os.path.exists, files)):
                dag.forcefiles.add(receipt)

    def named_by(self, other):
        """Whether a rule is the step's own, or one that offers its files as targets."""
        ends = tuple(re.sub("{.*}", "{}", pattern) for pattern in self.files)
        offered = (re.sub("{.*}", "{}", str(path)) for path in other.output)
        return other is getattr(rules, self.step).rule or any(path.endswith(ends) for path in offered)
