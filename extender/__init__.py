"""The gangsat service and its commands."""
