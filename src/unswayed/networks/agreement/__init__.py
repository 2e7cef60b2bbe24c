"""Same-decision probability and its expectation: exact, certified on a grid, or sampled."""
