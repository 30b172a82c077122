"""Code that users are handed, and that is measured as it is.

`advise.excerpt` copies out the definitions that a script reaches. So here and in `modes/`, import
corewise's own things by name (`from module import name`), and keep names unique.
"""
