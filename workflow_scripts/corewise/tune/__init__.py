"""What to measure next: probes, trials, final rounds, and the budget. `loop` is the way in."""
