"""Step 4: the integer program, and the only calls into OR-Tools."""
