"""What every kind of problem shares: `Problem` itself, its setting, and the searches that run on any engine."""
