"""A protocol for people: one offline page that runs it, and a sheet to print."""
