"""Why a tree waits and whose room it lacks, as typed data."""
