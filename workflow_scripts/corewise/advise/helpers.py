"""A file that a fix needs beside the user's code, put together from corewise's own modules."""

from corewise.advise.excerpt import Excerpt
from corewise.records.edits import Helper


def source(helper: Helper) -> str:
    excerpt = Excerpt()
    excerpt.add(helper.home, helper.function)
    about = f"Written by corewise, which it does not need. See `{helper.function}`, at its end."
    return f'"""{about}"""\n\n{excerpt.text()}\n'
