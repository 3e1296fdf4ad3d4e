"""The life of a plan, from the queue to the last bind, with no I/O and no clock of its own.

`Engine` takes in events, webhook calls and results, and leaves writes in an outbox.
"""
