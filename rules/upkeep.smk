# Around each run: save what a user has edited among the results, and set aside what has become outdated.

import shutil

from lesionprobe.base.jobs import RUN_CACHE
from lesionprobe.files.written import record_of
from lesionprobe.project import outdated
from lesionprobe.project.kept_edits import keep_edits, kept_since

from snakemake.io import IOFile


def open_cache():
    close_cache()  # A run that was killed may have had other weights.
    RUN_CACHE.mkdir(parents=True, exist_ok=True)


def close_cache():
    shutil.rmtree(RUN_CACHE, ignore_errors=True)


def save_edits():
    if workflow.is_main_process and not workflow.output_settings.dryrun:
        with stop_on_mistake():
            keep_edits(results_folder())
        show_kept()


def show_kept():
    if message := kept_since(results_folder(), STARTED):
        logger.warning(message)


def set_aside_outdated(succeeded):
    dag = workflow.dag

    def inputs_of(path):
        """By Snakemake's record. Without one it is None for what a job has written, and else an empty list."""
        if record := workflow.persistence.input(IOFile(path)):
            return record
        ours = record_of(Path(path)).exists() or any(one.is_producer(path) for one in workflow.rules)
        return None if ours else []

    def outputs(jobs):
        return {str(path) for job in jobs for path in job.output}

    run = outdated.Run(outputs(dag.finished_jobs), outputs(dag.jobs) - outputs(dag.needrun_jobs()), inputs_of)
    with stop_on_mistake():
        for message in outdated.set_aside(results_folder(), run, succeeded):
            logger.warning(message)
