"""What its team means for a tree and for its victims."""
