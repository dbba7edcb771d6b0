"""Puts the engine together from a configuration. The one place that knows every job."""

from typing import Any

from moorings.azure.connection import Connection
from moorings.azure.reads import Reads
from moorings.azure.writes import Writes
from moorings.clock import Clock
from moorings.config import Config
from moorings.engine.alarms import Alarms
from moorings.engine.engine import Engine
from moorings.engine.job import Job
from moorings.engine.messages import Queue
from moorings.engine.outcome import Report
from moorings.engine.runtime import Runtime
from moorings.jobs.audit.job import AuditJob
from moorings.jobs.endpoints.job import EndpointsJob
from moorings.jobs.nics.job import NicsJob
from moorings.jobs.pools.job import PoolsJob
from moorings.jobs.tags.job import TagsJob
from moorings.journal import Journal
from moorings.kubernetes.cluster import Cluster


def assemble(
    config: Config,
    *,
    connection: Connection,
    journal: Journal,
    queue: Queue,
    clock: Clock,
    report: Report,
    alarm_journal: Journal | None = None,
    allow_mass_withdrawal: bool = False,
) -> Engine:
    """`alarm_journal` is for a queue that is not shared with everyone who shares `journal`."""
    writes, cluster = Writes(connection, clock), Cluster(connection, clock, config.aks_cluster)
    jobs: list[Job[Any]] = [NicsJob(config, writes, journal, clock)]
    if config.tags:
        jobs.append(TagsJob(config.tags, config.scopes, writes, journal, cluster))
    if config.pools:
        jobs.append(PoolsJob(config, writes, cluster))
    if config.endpoints:
        jobs.append(EndpointsJob(config, connection, cluster, allow_mass_withdrawal))
    if config.audit is not None:
        jobs.append(AuditJob(config, cluster))
    runtime = Runtime(
        reads=Reads(connection),
        journal=journal,
        queue=queue,
        alarms=Alarms(alarm_journal or journal, queue, clock),
        clock=clock,
        report=report,
        scopes=config.reach,
        dry_run=config.dry_run,
    )
    return Engine(jobs, runtime)
