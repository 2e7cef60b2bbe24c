"""What keeps each kind of rule: it reads the table, and learns a decision from any of its rows."""
