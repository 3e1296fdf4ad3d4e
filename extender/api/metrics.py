"""Metrics of API access. Labels come from fixed sets: methods, status classes and known kinds."""

from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Counter(
    "gangsat_api_requests",
    "Requests to the API server. Code 0: no reply. Code -1: not sent, for want of the lease.",
    ["method", "code"],
)
DISCOVERY_SECONDS = Histogram(
    "gangsat_discovery_duration_seconds",
    "Time taken by one successful discovery.",
    buckets=(0.01, 0.05, 0.25, 1, 5, 30),
)
DISCOVERY_AGE = Gauge(
    "gangsat_discovery_staleness_seconds", "Time since the last successful discovery."
)
DISCOVERY_ERRORS = Counter("gangsat_discovery_errors", "Discoveries that failed.")
WATCH_AGE = Gauge(
    "gangsat_watch_staleness_seconds",
    "Time for which a resource has been out of touch; 0 while its watch is healthy.",
    ["resource"],
)
WATCH_ERRORS = Counter(
    "gangsat_watch_errors", "Lists and watches that failed.", ["resource", "reason"]
)
