"""A score: its key, how that meets a table, and its problem."""
