"""What to measure next: probes, trials, confirmation, and the budget. `policy` is the way in."""
