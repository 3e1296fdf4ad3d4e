"""Checks of a cluster and a scheduler configuration. Only `survey` reads; the rest is pure."""
