"""Writes an edited script back into the notebook that it was read from."""

import difflib
import json
import re

from corewise.records.errors import SkipError
from corewise.records.notebooks import CodeCell, code_cells, is_notebook

SOURCE_KEY = re.compile(r'(?<!\\)"source"\s*:\s*')


def with_script(name: str, contents: bytes, script: bytes) -> bytes:
    """Only the source of the cells that changed is written anew. Any other file is its script."""
    if not is_notebook(name):
        return script
    cells = code_cells(name, contents)
    text, position = contents.decode(), 0
    for cell, lines in zip(cells, _edited(name, cells, script), strict=True):
        start, end = _find_source(text, position, [*cell.heading, *cell.lines])
        new = text[start:end] if lines == cell.lines else _as_json(text[start:end], cell, lines)
        text, position = text[:start] + new + text[end:], start + len(new)
    return text.encode()


def _edited(name: str, cells: list[CodeCell], script: bytes) -> list[list[str]]:
    """Each cell's lines. Those that the edit left alone are the user's own, magics included."""
    before: list[tuple[str, str | None]] = []
    for cell in cells:
        before += [(cell.mark, None), *zip(cell.python, cell.lines, strict=True)]
    after = script.decode().removesuffix("\n").split("\n")
    matcher = difflib.SequenceMatcher(None, [python for python, _ in before], after, False)
    found: list[list[str]] = [[]]
    for how, at, until, since, to in matcher.get_opcodes():
        if how == "equal":
            for _, written in before[at:until]:
                if written is None:
                    found.append([])
                else:
                    found[-1].append(written)
        elif any(python != written for python, written in before[at:until]):
            raise SkipError(f"the change would replace a magic in {name}, or join two cells")
        else:
            found[-1] += after[since:to]
    opening, first, *others = found
    return [opening + first, *others]


def _find_source(text: str, position: int, lines: list[str]) -> tuple[int, int]:
    for key in SOURCE_KEY.finditer(text, position):
        value, end = json.JSONDecoder().raw_decode(text, key.end())
        if isinstance(value, list | str) and "".join(map(str, value)).splitlines() == (
            "\n".join(lines).splitlines()
        ):
            return key.end(), end
    raise SkipError("a cell's source was not found in the notebook")


def _as_json(old: str, cell: CodeCell, lines: list[str]) -> str:
    """In the layout of the old value, since Jupyter, Colab and VS Code each have their own."""
    source = "\n".join([*cell.heading, *lines])
    layout = re.fullmatch(r"\[(\s*).*?(\s*)\]", old, re.DOTALL)
    if layout is None:
        return json.dumps(source, ensure_ascii=False)
    rows = (json.dumps(row, ensure_ascii=False) for row in source.splitlines(keepends=True))
    return f"[{layout[1]}{f',{layout[1]}'.join(rows)}{layout[2]}]"
