"""Carrying a plan out: record it, evict for it, gather its members and bind them."""
