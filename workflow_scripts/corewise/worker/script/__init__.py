"""Inside an unmodified script: finds its steps, holds it between turns, and reads its patch.

Every Python process of a command loads this, and a command that is timed whole pays for that. So
it imports little, and only when it must.
"""

# JSON with the keyword arguments of `hook.Hook`.
VARIABLE = "COREWISE_HOOK"
# The count of threads that torch gets, whatever the script asks for.
THREADS = "COREWISE_THREADS"
# JSON with the path of each file that is patched, and that of its copy.
COPIES = "COREWISE_COPIES"
