"""Freezing a plan into a diagram: its likeliest paths as they are, and ladders where those end."""
