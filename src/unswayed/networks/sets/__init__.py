"""Choosing a set of features: criteria, costs, the subset search, and the published MaxDR."""
