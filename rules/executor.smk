# Defaults that depend on the executor, which Snakemake knows only once the run starts.

from lesionprobe.base.errors import stop_on_mistake
from lesionprobe.project.machine_memory import machine_mb
from lesionprobe.project.slurm_status import needs_squeue

LOGIN_NODE_DOWNLOADS = 2  # Snakemake limits neither the cores nor the memory of a cluster's local jobs.


def fit_to_executor():
    if not workflow.is_main_process:
        return
    if workflow.local_exec:
        limit_unless_given("mem_mb", machine_mb(), "mem", "mem_mib")
        return
    limit_unless_given("downloads", LOGIN_NODE_DOWNLOADS)
    for name in {job.rule.name for job in workflow.dag.needrun_jobs() if job.rule.group}:
        if name in ("download_series", "prepare_weights"):
            logger.warning(f"{name} goes to compute nodes. If they are offline, take it out of `groups`.")
    if workflow.executor_plugin.name == "slurm":
        settings = workflow.executor_settings
        with stop_on_mistake():
            if needs_squeue(settings.init_seconds_before_status_checks):
                settings.status_command = "squeue"
                logger.warning("`sacct` fails on this cluster, so `squeue` will tell when a job has ended.")


def limit_unless_given(name, most, *synonyms):
    """As `--resources name=most`. Snakemake cuts a larger request down to that, so such a job runs alone."""
    if not {name, *synonyms} & set(workflow.global_resources):
        workflow.register_resource(name, most)
        workflow.scheduler.global_resources[name] = most  # It counts only what it knew of when it was made.
        logger.info(f"Running jobs share {name}={most}. To change that, give --resources {name}=N.")
