"""The solver benchmark and the job trace replay: `python -m loadtest.solver --help`."""
