"""Holding a policy to real rows: the replay, checked choices, folds and measures."""
