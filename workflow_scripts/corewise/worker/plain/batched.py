"""What the changes `generate_in_batches` and `pipeline_in_batches` hand over."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

# From here a CPU computes for longer than it takes to read the weights.
PROMPTS_AT_ONCE = 16
# Sorted among so many, a batch's texts are of like length, and the first answer still comes soon.
SORTED_AT_ONCE = 16 * PROMPTS_AT_ONCE


def can_be_batched(model: Any, config: Any) -> bool:
    """Not if a limit or a penalty would count the padding, or the result is more than tokens."""
    counts_padding = config.min_length or config.no_repeat_ngram_size
    counts_padding = counts_padding or (config.repetition_penalty or 1) != 1
    has_more = config.return_dict_in_generate or (config.num_return_sequences or 1) > 1
    has_limit = config.max_new_tokens or model.config.is_encoder_decoder
    return bool(has_limit and not (counts_padding or has_more))


def generate_each(model: Any, prompts: Iterable[Any], **options: Any) -> Iterator[Any]:
    """What `model.generate(**prompt, **options)` returns for each tokenized prompt, in order."""
    import torch

    config = copy.deepcopy(options.get("generation_config", model.generation_config))
    config.update(**options)
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    padding = config.pad_token_id if config.pad_token_id is not None else ends[0] or 0
    size = PROMPTS_AT_ONCE if can_be_batched(model, config) else 1
    given = (one if hasattr(one, "keys") else {"input_ids": one} for one in prompts)
    while batch := list(itertools.islice(given, size)):
        has_only_tokens = all(set(one.keys()) <= {"input_ids", "attention_mask"} for one in batch)
        if size == 1 or not has_only_tokens or any(len(one["input_ids"]) > 1 for one in batch):
            yield from (model.generate(**one, **options) for one in batch)
            continue
        lengths = [one["input_ids"].shape[1] for one in batch]
        tokens = torch.full((len(batch), max(lengths)), padding)
        mask = torch.zeros_like(tokens)
        continues = not model.config.is_encoder_decoder  # and so must be padded on the left
        for row, one in enumerate(batch):
            place = slice(-lengths[row], None) if continues else slice(lengths[row])
            tokens[row, place] = one["input_ids"][0]
            mask[row, place] = one["attention_mask"][0] if "attention_mask" in one else 1
        outputs = model.generate(input_ids=tokens, attention_mask=mask, **options)
        first_new = max(lengths) if continues else 1
        for row, output in enumerate(outputs):
            new = output[first_new:].tolist()
            count = next((at + 1 for at, token in enumerate(new) if token in ends), len(new))
            yield output[first_new - lengths[row] if continues else 0 : first_new + count][None]


def pipeline_each(pipeline: Any, texts: Iterable[Any], *args: Any, **options: Any) -> Iterator[Any]:
    """What `pipeline(text, *args, **options)` returns for each text, in order."""
    remaining, is_in_a_list = iter(texts), None
    while chunk := list(itertools.islice(remaining, SORTED_AT_ONCE)):
        order = sorted(range(len(chunk)), key=lambda at: len(chunk[at]))
        answers = pipeline(
            [chunk[at] for at in order], *args, batch_size=PROMPTS_AT_ONCE, **options
        )
        if is_in_a_list is None:  # some tasks put the answer for a single text into a list
            alone = pipeline(chunk[order[0]], *args, **options)
            is_in_a_list = _depth(alone) > _depth(answers[0])
        for _, answer in sorted(zip(order, answers), key=lambda pair: pair[0]):
            yield [answer] if is_in_a_list else answer


def _depth(answer: Any) -> int:
    return 1 + sum(map(_depth, answer[:1])) if isinstance(answer, list) else 0
