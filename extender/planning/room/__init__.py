"""The ledger of free room, and the counting that is done on it."""
