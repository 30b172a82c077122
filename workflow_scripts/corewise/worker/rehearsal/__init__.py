"""Inside a script that is rehearsed: cuts its long loops short, times its parts, and records it.

`source` rewrites the script's loops as they are imported, so that they report to `loops`.
`tensors` and `output` note what it computes, prints and writes. `session` joins them.
"""
