"""Plans in which every victim has a place again."""
