"""TLS between the scheduler and gangsat, and between replicas."""
