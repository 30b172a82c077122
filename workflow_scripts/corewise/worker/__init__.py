"""What runs inside the measured process.

Everything here works on Python 3.9 with the standard library alone, and imports torch only for
workloads that have imported it themselves.
"""
