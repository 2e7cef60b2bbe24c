"""Rules other than a network: a score, a fitted model held as plain data, and the user's own classifier or function."""
