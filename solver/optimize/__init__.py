"""Step 6: a first plan, the proof that none is cheaper, and the preferences."""
