"""The parts of the script that a user gets, which every mode shares.

`advise.script` copies out the definitions that a script reaches, so here and in the modes' plain
files, import corewise's own things by name (`from module import name`) and keep names unique.
"""
