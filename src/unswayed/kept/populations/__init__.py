"""A population learned from rows: what the unseen tests might show, given the seen ones."""
