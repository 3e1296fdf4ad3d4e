"""The HTTP face: the extender protocol as kube-scheduler speaks it."""
