"""The cluster as last seen, indexed so that an event costs the same at any size."""
