"""Driving a Scheduler with no cluster: for `plan`, `explain`, benchmarks and tests."""
