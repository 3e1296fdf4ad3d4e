"""`gangsat ui`. The server draws the whole page from a View; its script only keeps it current."""
