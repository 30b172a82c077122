"""From rounds to speedups, causes and advice. Nothing here reads a clock, a process or /proc."""
