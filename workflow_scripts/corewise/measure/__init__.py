"""Supervises one job: its sides, their turns, and the kernel's counters."""
