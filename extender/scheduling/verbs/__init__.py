"""The answers to kube-scheduler, and what its calls have shown."""
