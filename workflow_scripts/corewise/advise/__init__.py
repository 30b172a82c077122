"""The recommendation, and the lines and the script that deliver it."""
