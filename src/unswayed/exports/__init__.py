"""What leaves Python: the file, the page and the sheet of a protocol, and the flowchart of a plan."""
