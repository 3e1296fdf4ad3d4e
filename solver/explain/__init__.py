"""Step 7: the answer in words."""
