"""Room that is kept for a tree without a plan, and lent meanwhile."""
