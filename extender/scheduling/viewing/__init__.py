"""Making a View without a leader, and adding one up."""
