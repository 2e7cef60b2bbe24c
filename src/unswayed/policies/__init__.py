"""What is ordered next, and when it is enough: the runner, what always holds, sets, plans and protocols."""
