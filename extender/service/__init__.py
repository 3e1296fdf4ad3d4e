"""The edge: watches in, writes out, and the processes and sockets around the life cycle."""
