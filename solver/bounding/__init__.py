"""Step 2: what no plan can beat, found by counting and listing."""
