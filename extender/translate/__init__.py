"""Kubernetes JSON to records. Pure functions: no I/O and no clock."""
