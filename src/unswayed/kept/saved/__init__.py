"""A kept rule and its population as plain data."""
