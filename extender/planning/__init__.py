"""From the cluster state to the solver's Problem and back. Plain functions: nothing is written."""
