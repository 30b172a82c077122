"""Supervises one job. All that is specific to Linux lives here."""
