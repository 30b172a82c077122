"""Inside an unmodified script: finds its steps, holds it between its turns, and changes it.

Every Python process of a command loads this, and a command that is timed whole pays for that. So
it imports little, and only when it must.
"""

# JSON with the keyword arguments of `hook.Hook`.
VARIABLE = "COREWISE_HOOK"
# JSON with the fields of `records.changes.Changes`.
CHANGES = "COREWISE_CHANGES"
# JSON with the path of each file that is patched, and that of its copy.
COPIES = "COREWISE_COPIES"
