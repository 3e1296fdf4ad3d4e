"""The solves that decide one tree."""
