"""Logs as JSON lines, and Prometheus metrics. Neither ever holds a name, a phrase, a secret, a score or audio."""

import json
import logging
import os
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sayso.accounts import StoreError
from sayso.decision.cohort import MeasuredRate
from sayso.systems.fused import Mode

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

log = logging.getLogger("sayso.service")


def log_failure(message: str, error: BaseException) -> None:
    """Log an error's traceback. The error itself stays out of the record, which other handlers than ours may get."""
    log.error(message, extra={"fields": {"exception": _trace(error)}})


def _trace(error: BaseException) -> str:
    """Return a traceback with its causes and without their messages, which may quote whatever was being worked on."""
    parts: dict[int, str] = {}
    cause: BaseException | None = error
    while cause is not None and id(cause) not in parts:
        safe = cause if isinstance(cause, StoreError) else getattr(cause, "strerror", None)
        heading = f"{type(cause).__name__}: {safe}" if safe else type(cause).__name__
        parts[id(cause)] = "".join(traceback.format_tb(cause.__traceback__)) + heading
        cause = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else cause.__cause__ or cause.__context__
    return "\nwhich led to\n".join(reversed(parts.values()))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info and record.exc_info[1]:
            entry["exception"] = _trace(record.exc_info[1])
        return json.dumps(entry | getattr(record, "fields", {}))


LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"sayso": {"level": "INFO"}, "uvicorn.error": {"level": "INFO"}},
}


class Metrics:
    def __init__(self) -> None:
        if folder := os.environ.get(SHARED_FOLDER):  # The system lets go of the lock however the worker ends.
            self._alive = FileLock(Path(folder) / f"{os.getpid()}.alive", thread_local=False)
            self._alive.acquire()
        self._registry = own = CollectorRegistry()
        self.requests = Counter("sayso_requests", "Requests answered", ("route", "status"), registry=own)
        self.seconds = Histogram("sayso_request_seconds", "Time to answer", ("route",), registry=own)
        self.decisions = Counter("sayso_decisions", "Decisions made", ("call", "decision", "reason"), registry=own)
        self.watchlist_matches = Counter(
            "sayso_watchlist_matches", "Calls and searches that matched a watchlist", ("call",), registry=own
        )
        self.webhooks = Counter("sayso_webhooks", "Tries at sending a webhook", ("result",), registry=own)
        self.uploads = Gauge("sayso_uploads", "Recordings being handled", registry=own, multiprocess_mode="livesum")
        for kind in ("call", "identify"):  # From zero, so that the very first match shows as a rise.
            self.watchlist_matches.labels(kind)

    def render(self, rates: Mapping[Mode, MeasuredRate]) -> bytes:
        """Return this worker's metrics, or the sum over all workers if they share a folder, and the store's `rates`."""
        registry = self._registry
        if folder := os.environ.get(SHARED_FOLDER):
            _forget_the_dead(Path(folder))
            multiprocess.MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(registry) + generate_latest(_Measured(rates))


def _forget_the_dead(folder: Path) -> None:
    """Drop the gauges of workers that were killed before they could lower them. Their counters stay."""
    for mark in folder.glob("*.alive"):
        with suppress(Timeout), FileLock(mark, blocking=False):
            multiprocess.mark_process_dead(mark.stem)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class _Measured(Collector):
    """Read from the store at each scrape, so that no worker's old figure lingers."""

    rates: Mapping[Mode, MeasuredRate]

    def collect(self) -> list[GaugeMetricFamily]:
        shares = GaugeMetricFamily(
            "sayso_false_accepts_between_profiles", "Share of trials accepted", labels=("trials", "threshold")
        )
        for mode, rate in self.rates.items():
            shares.add_metric((mode, "store"), rate.false_accepts)
            shares.add_metric((mode, "model"), rate.model_alone)
        return [shares]
