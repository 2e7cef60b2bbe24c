"""The engines of a kept rule: its SDP, its plans and its fixed sets."""
