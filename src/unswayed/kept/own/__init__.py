"""A user's own classifier or function: what it takes, what it reads, and what no file may hold."""
