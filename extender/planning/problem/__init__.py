"""From the cluster to the solver's Problem, and from its Plan back."""
