"""Benchmarks of the core in one process, with no API server."""
