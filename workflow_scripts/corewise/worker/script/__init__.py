"""Inside an unmodified script: finds its steps, reports them, and holds it between its turns.

Every Python process of a command loads this, and a command that is timed whole pays for that. So
it imports little, and only when it must.
"""

# JSON with the keyword arguments of `hook.Hook`.
VARIABLE = "COREWISE_HOOK"
