"""Step 5: a first plan, the proof that none is cheaper, and the preferences."""
