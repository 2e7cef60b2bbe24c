"""Adaptive plans: for a partly observed case, which test comes next, or whether to stop."""
