"""Engines: the ways to run several workers. `records.modes` maps each mode to one of them.

Each file has a `main(job)`. It is measured with a `MeasuredJob`, and copied into the user's script.
"""
