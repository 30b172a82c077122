"""What to measure next: probes, trials, confirmation, and the budget. `loop` is the way in."""
