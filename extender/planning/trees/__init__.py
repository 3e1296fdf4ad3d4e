"""A job as a tree of groups and members, and whether it can be planned."""
