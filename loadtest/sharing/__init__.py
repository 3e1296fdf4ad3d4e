"""Teams and backfill on job traces: `python -m loadtest.sharing --help`."""
