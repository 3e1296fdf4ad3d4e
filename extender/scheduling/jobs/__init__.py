"""Keeping jobs alive through evictions, waits and broken nodes."""
