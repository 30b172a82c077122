"""Keeps a run from changing files and from reaching other programs.

The keeper loads this package, sometimes in the user's interpreter. It uses the standard library
alone, and imports little of that.
"""

# JSON with the keyword arguments of `worker.sandboxed.install`.
VARIABLE = "COREWISE_SANDBOX"
# The root of the copy that a run works in, if it does.
COPY_VARIABLE = "COREWISE_COPY"
# A run's output has one such line for each address that it was refused.
REFUSED = "corewise: refused a connection to "
# And this line, if the run was ended for asking again and again.
KEEPS_CONNECTING = "corewise: stopped the run, which keeps trying to connect"
