"""Each tree that waits, in one named state: its order, what wakes it, and the sweep."""
