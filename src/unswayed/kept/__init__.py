"""A kept rule with a population learned from rows: the rules, the populations, their engines and their saved form."""
