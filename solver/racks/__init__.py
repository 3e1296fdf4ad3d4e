"""Step 5: a tree of replicas that each keep to one rack, solved rack by rack.

"Rack" stands for a domain of whichever topology the replicas require.
"""
