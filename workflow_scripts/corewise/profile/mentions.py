"""Finds the line that sets something whose cost shows elsewhere, by the words that it would use."""

import ast
import re
from collections.abc import Iterable, Iterator

from corewise.records.inspection import Frame
from corewise.system.source_code import SourceCode

# Where an option that is left at its default would go.
TRAINERS = ("trainingarguments", "trainer")
# The likeliest word comes first. Names are in lower case, and text has its quotes.
TOPICS = {
    "training": ("backward", "trainer", "dataloader"),
    "inference": ("no_grad", "inference_mode", "eval", "generate", "encode", "pipeline", "fit"),
    "epochs": ("epochs", "epoch", "max_epochs", "num_train_epochs", "num_epochs", "n_epochs"),
    "anomalies": ("set_detect_anomaly", "detect_anomaly"),
    "autocast": (
        *("autocast", "bf16=True", "fp16=True", "'bf16-mixed'", "'16-mixed'", "mixed_precision"),
    ),
    "float16": ("half", "float16", "'float16'", "'16-true'", "halftensor"),
    "bfloat16": ("bfloat16", "'bfloat16'", "'bf16-true'"),
    "float64": ("set_default_dtype", "double", "float64", "precision=64", "doubletensor"),
    "padding": (
        *("'max_length'", "pad_to_max_length", "padding=True", "pad_sequences", "pad_sequence"),
        *("max_len", "maxlen", "max_length", "max_seq_len", "max_seq_length", "pad"),
    ),
    "checkpoints": (
        "save_steps",
        "every_n_train_steps",
        "save_strategy",
        "modelcheckpoint",
        *TRAINERS,
    ),
    "logging": ("logging_steps", "log_every_n_steps", "report_to", *TRAINERS),
    "validation": (
        "eval_steps",
        "val_check_interval",
        "eval_strategy",
        "evaluation_strategy",
        *TRAINERS,
    ),
    "images": ("imagefolder", "resize", "randomresizedcrop", "compose"),
    "loader workers": ("dataloader_num_workers", "num_workers"),
    "batch size": ("per_device_train_batch_size=1", "batch_size=1"),
    "threads": ("set_num_threads", "'OMP_NUM_THREADS'", "'MKL_NUM_THREADS'", "threadpool_limits"),
    "affinity": ("sched_setaffinity", "cpu_affinity"),
}
LENGTH = re.compile(r"(?i)len|pad|max|seq|token")


def mentions(source: SourceCode, paths: Iterable[str], padded_to: int = 0) -> dict[str, Frame]:
    """A length that inputs were seen to be padded to is found by its number as well."""
    first: dict[str, tuple[str, int]] = {}
    with_number = []
    for path in paths:
        for line, word in sorted(_words(source.parsed(path).tree)):
            first.setdefault(word, (path, line))
            if padded_to and word == str(padded_to):
                with_number.append(source.frame(path, line))
    found = {
        topic: next((first[word] for word in words if word in first), None)
        for topic, words in TOPICS.items()
    }
    frames = {topic: source.frame(*place) for topic, place in found.items() if place}
    for frame in with_number:
        if len(with_number) == 1 or LENGTH.search(frame.text):
            frames.setdefault("padding", frame)
    return frames


def _words(tree: ast.AST) -> Iterator[tuple[int, str]]:
    """Comments and imports do not count, nor does a call that turns something off."""
    turned_off = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(args=[ast.Constant(value=False)], func=function):
                turned_off.add(function)
            case ast.keyword(value=ast.Constant(value=False)):
                pass
            case ast.Attribute(attr=name) | ast.Name(id=name) if node not in turned_off:
                yield node.end_lineno or node.lineno, name.lower()
            case ast.keyword(arg=str(name), value=value):
                yield node.lineno, name
                if isinstance(value, ast.Constant):
                    yield node.lineno, f"{name}={value.value!r}"
            case ast.Constant(value=str() | int() as constant):
                yield node.lineno, repr(constant)
