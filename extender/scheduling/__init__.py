"""The one core, from the queue to the last bind, with no I/O and no clock of its own.

Start at `scheduler`. Other packages use only it, `view`, `recorded`, `reasons` and `writes`.
"""
