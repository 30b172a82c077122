"""Starts a program as a tree of processes in its sandbox, keeps its output, and ends all of it."""
