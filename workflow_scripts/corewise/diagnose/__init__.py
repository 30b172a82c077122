"""Weighs what the causes suspect against their tests."""
