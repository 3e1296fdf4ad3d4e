"""Compact, immutable records of Kubernetes objects: all that the service keeps of the JSON."""
