"""Finds a script's steps among all that recurs in it."""
