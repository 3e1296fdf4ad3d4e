"""Step 3: quick plans, with no proof."""
