"""The frozen records that cross the borders between packages, or are stored.

They import nothing else of corewise's, and work on Python 3.9. The fields of a stored record are
the results format: add to them only with defaults.
"""
