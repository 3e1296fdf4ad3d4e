"""Problem in, Plan out. Import `solver.search` to solve and `solver.check` to check."""
