"""Weighs what the causes suspect against their tests, and says what holds each cell back."""
