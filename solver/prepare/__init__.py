"""Step 1: the problem, regrouped into what the later steps work on."""
