"""Reads a YAML file as people save it, and remembers the line of everything in it."""

import json
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 40
MAX_VALUES = 200_000

# These are text whatever they look like: `name: 3.10` is not 3.1, and `FLAG: true` is not True.
TEXT_KEYS = {"results", "name", "use", "command", "progress", "python", "watch"}
CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "timestamp", "value", "map", "seq")}

Place = tuple[str | int, ...]


class ConfigError(Exception):
    """A mistake of the user's. The message is complete, and no traceback goes with it."""


@dataclass
class Source:
    name: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    overridden: frozenset[str] = frozenset()

    def error(self, place: Place, message: str) -> ConfigError:
        if place and place[0] in self.overridden:
            return ConfigError(f"--config {place[0]}: {message}")
        return ConfigError(f"{self.name}{self._line(place)}: {message}")

    def _line(self, place: Place) -> str:
        # A single value stands for a list of one, so the file may lack an index that we have.
        found: Place = ()
        for part in place:
            if (*found, part) in self.lines:
                found = (*found, part)
        return f":{self.lines[found]}" if found in self.lines else ""


def parse(name: str, content: bytes) -> Source:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{name}: larger than the limit of 1 MiB; is this the right file?")
    text = _decode(name, content)
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise ConfigError(
            f"{name}:{error.problem_mark.line + 1}: nested deeper than the limit of {MAX_DEPTH}"
        ) from None
    except MarkedYAMLError as error:
        raise _syntax_error(name, text, error) from None
    except (YAMLError, ValueError, AssertionError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = str(error).splitlines()[0]
        raise ConfigError(f"{name}:{line}: not YAML ({cause}); save it as plain text") from None
    source = Source(name, lines={(): 1})
    if root is not None:
        source.data = _Reader(source, yaml).read(root, ())
    return source


def _decode(name: str, content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{name}:{line}: not UTF-8 text; save the file as UTF-8") from None
    text = re.sub(r"\r\n?", "\n", text)
    # A web page gives no-break spaces, in the indentation and round a line's first key.
    return re.sub(r"(?m)^[- \xa0]*(\w+:[ \xa0]+)?", lambda at: at[0].replace("\xa0", " "), text)


def _syntax_error(name: str, text: str, error: MarkedYAMLError) -> ConfigError:
    unclosed = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark or error.context_mark
    hint = "check the indentation, and put quotes round text that holds ': ', '#' or '*'"
    if unclosed:
        hint = "look for a missing bracket, quote, comma or colon"
    if "\t" in text.split("\n")[mark.line]:
        hint = "use spaces, not tabs"
    return ConfigError(f"{name}:{mark.line + 1}: not valid YAML ({error.problem}); {hint}")


class _Reader:
    """From ruamel's nodes to plain data.

    Its round-trip loader would not do: it forgets how a scalar was typed (`3.10`), where a merged
    key or a duplicate's first use stands, and it reads an alias to itself as null.
    """

    def __init__(self, source: Source, yaml: YAML) -> None:
        self.source, self.yaml, self.count = source, yaml, 0

    def read(self, node: Node, place: Place) -> Any:
        self.source.lines.setdefault(place, node.start_mark.line + 1)
        self._spend(place, len(place))
        if node.tag not in CORE_TAGS | PLAIN_TAGS:
            raise self.source.error(place, f"the tag {node.tag} is not supported; remove it")
        if isinstance(node, SequenceNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            result = {}
            for key, (line, value) in self._entries(node, place, len(place)).items():
                self.source.lines[(*place, key)] = line
                result[key] = self.read(value, (*place, key))
            return result
        return self._scalar(node, place)

    def _spend(self, place: Place, depth: int) -> None:
        self.count += 1
        if self.count > MAX_VALUES or depth > MAX_DEPTH:
            raise self.source.error(
                place[:3],
                f"the aliases expand past the limit of {MAX_VALUES:,} values or {MAX_DEPTH} "
                "levels; does one refer to itself?",
            )

    def _entries(self, node: Node, place: Place, depth: int) -> dict[Any, tuple[int, Node]]:
        own: dict[Any, tuple[int, Node]] = {}
        merged: dict[Any, tuple[int, Node]] = {}
        for key, value in node.value:
            self._spend(place, depth)
            line = key.start_mark.line + 1
            where = f"{self.source.name}:{line}"
            if not isinstance(key, ScalarNode):
                raise ConfigError(f"{where}: a key must be a word; put quotes round it")
            if key.tag == "tag:yaml.org,2002:merge":
                for part in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(part, MappingNode):
                        raise ConfigError(f"{where}: << takes a mapping, such as *common")
                    merged = self._entries(part, place, depth + 1) | merged
            elif key.value in own:
                raise ConfigError(
                    f'{where}: duplicate key "{key.value}", first given on line '
                    f"{own[key.value][0]}; keep one, or start a new workload with a dash"
                )
            else:
                own[key.value] = (line, value)
        return merged | own

    def _scalar(self, node: Node, place: Place) -> Any:
        keys = [part for part in place if isinstance(part, str)]
        passed_on = "params" in keys or "sweep" in keys
        is_text = bool(keys) and not passed_on and (keys[-1] in TEXT_KEYS or "env" in keys[:-1])
        text = str(node.value)
        if re.search("[\0\ud800-\udfff]", text):
            raise self.source.error(place, "this text holds a NUL or half a character; remove it")
        if node.tag not in CORE_TAGS or (is_text and not str(node.tag).endswith("null")):
            return text
        try:
            value = self.yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError, YAMLError):
            return text
        return whole(text, value) if isinstance(value, float) else value


def whole(text: str, value: float) -> float | int:
    """People who write 3e8 mean a count, and `range` refuses a float."""
    exponent = re.search(r"[eE]\+?\d", text)
    return int(value) if exponent and abs(value) < 2**53 and value.is_integer() else value
