"""One adapter for each API that defines groups."""
