"""Access to the API server: requests, discovery, watches and the leader lease."""
