"""corewise: why is the CPU idle, and what makes the job faster?

Keep this file free of imports: the worker loads it inside the user's own interpreter.
"""

__version__ = "0.1.0"
