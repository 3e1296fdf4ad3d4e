"""What people are told: on pods, in conditions and in events."""
