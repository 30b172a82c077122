"""Each rewriting finds its own kind of code and no other, and the result computes the same."""

import ast
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest
import torch

from corewise.advise.diffs import DiffError, applied
from corewise.changes import REWRITINGS, SETTINGS
from corewise.changes.element_loop import OVER_NUMBERS
from corewise.changes.patterns import Script
from corewise.records.sites import LoaderSite, Site, Sites
from corewise.records.work import Profile
from corewise.targets import target_of
from corewise.worker.plain.batched import generate_each
from corewise.worker.plain.kept_items import KeptItems
from corewise.worker.script.items import keeping
from made_up import cell, machine, work

OPENING = "import copy, torch\nimport numpy as np\nimport torch.nn.functional as F\n"
OPENING += "torch.manual_seed(0)\n"
ENCODER = """
    class sentence_transformers:
        def encode(texts, **options):
            return np.array([len(one) for one in texts]) if type(texts) is list else len(texts)
    model, texts, result = sentence_transformers, ["a", "bcd", "ef"], []
    """
# By change: code that sets `result`, and a piece of what the patch must make of it.
EXAMPLES = [
    ("growing_cat", """
        result = torch.empty(0, 2)
        for epoch in range(2):
            for step in range(3):  # a comment stays
                result = torch.cat([result, torch.randn(1, 2)], dim=0)
        """, "result_parts = [result]\nfor epoch"),
    ("growing_cat", """
        result = None
        for step in range(3):
            if result is None:
                result = np.ones(2)
            else:
                result = np.concatenate((result, np.ones(2)))
        """, "result = np.concatenate(result_parts)"),
    ("element_loop", "result = sum(torch.randn(9) > 0) / 9", "(torch.randn(9) > 0).sum(0) / 9"),
    ("element_loop", """
        guess, truth, result = torch.arange(6) % 2, torch.arange(6) % 3, 0
        for at in range(len(guess)):
            if guess[at] == truth[at]:
                result += 1
        """, "result += int((guess == truth)[:len(guess)].sum())"),
    ("element_loop", """
        result = [0, 0.0]
        for at, score in enumerate(torch.randn(9)):
            if score > 0.2:
                result[1] += at * score.item()
        """, "enumerate(torch.randn(9).tolist()):"),
    ("broadcast_distances", """
        a, b = torch.randn(3, 2), torch.randn(4, 2)
        result = torch.sum(a[:, None, :] * b[None, :, :], dim=-1) / 2
        result += F.cosine_similarity(a.unsqueeze(1), b.unsqueeze(0), dim=2)
        """, "result = (a @ b.T) / 2\nresult += (torch.nn.functional.normalize(a"),
    ("list_of_arrays", "result = torch.tensor([np.ones(2) for _ in 'ab'])", "tensor(np.array([np"),
    ("load_once", """
        with open("a.txt", "w") as file:
            file.write("1 2")
        def item():
            return np.loadtxt("a.txt")
        result = item() + item()
        """, "loadtxt_once = functools.lru_cache(4)(np.loadtxt)\ndef item"),
    ("needless_copy", """
        rows = [{"x": 2}]
        def item():
            row = copy.deepcopy(rows[0])
            return row["x"] * 2
        result = item()
        """, "row = rows[0]"),
    ("attention_weights", """
        layer, x = torch.nn.MultiheadAttention(4, 1), torch.randn(3, 1, 4)
        result, _ = layer(x, x, x)
        """, "layer(x, x, x, need_weights=False)"),
    ("validate_args", "result = torch.distributions.Normal(0.0, 1.0).mean", "validate_args(False)"),
    ("broadcast_distances", """
        a, b = torch.randn(3, 2), torch.randn(4, 2)
        result = ((a[:, None] - b[None]) ** 2).sum(-1).sqrt()
        """, "result = torch.cdist(a, b)\n"),
    ("fused_attention", """
        def attend(q, k, v):
            scores = q @ k.transpose(-2, -1) / 3
            weights = F.softmax(scores, dim=-1)
            return weights @ v
        result = attend(*torch.randn(3, 2, 5, 4))
        """, "v):\n    return torch.nn.functional.scaled_dot_product_attention(q, k, v, scale="),
    ("encode_at_once", ENCODER + """for at in range(0, 3, 2):
        batch = texts[at : at + 2]
        result.extend(model.encode(batch, precision="float32"))
    """, "vectors = model.encode(texts, precision='float32')"),
    ("encode_at_once", ENCODER + """for text in texts:
        result.append(model.encode(text))
    """, "for text, vector in zip(texts, model.encode(texts)):"),
    ("use_cache", """
        generate = lambda **options: 1
        result = generate(use_cache=False)
        """, "generate(use_cache=True)"),
    ("compute_once", """
        layer, result = torch.nn.Linear(2, 2), 0
        for step in range(3):
            with torch.no_grad():
                labels = torch.ones(2)
                known = layer(labels)
                known = known / 2
                result = result + step * known
        """, "    known = known / 2\nfor step"),
    ("pipeline_in_batches", """
        def pipeline():
            return lambda x, **_: [[len(one)] for one in x] if type(x) is list else [[len(x)]]
        classify = pipeline()
        rows = [("abc", 1), ("d", 2)]
        result = [classify(words)[0][0] * by for words, by in rows]
        """, "(words, by), answer in zip(rows, pipeline_each(classify, (words for "),
    ("pad_to_longest", "result = len(dict(padding='max_length'))", "padding=True"),
]  # fmt: skip
LEFT_ALONE = [
    ("element_loop", "for t in steps:\n    x = model(x, t)"),
    ("compute_once", "for n in ns:\n    y = net(x)\n    if n == 900:\n        prune(net)"),
    ("compute_once", "for n in ns:\n    x = net(x)"),
    ("compute_once", "for x in xs:\n    y = net(x)"),
    ("compute_once", "for n in ns:\n    y = net(x)\n    y[0] = n"),
    ("pipeline_in_batches", "p = pipeline()\nfor n in ns:\n    x = p(x)"),
    ("growing_cat", "for n in range(9):\n    ids = torch.cat([ids, model(ids)], 1)"),
    ("growing_cat", "for n in range(9):\n    x = torch.cat([x, y])\n    print(len(x))"),
    ("element_loop", "total = sum(p.numel() for p in model.parameters())"),
    ("load_once", "for path in paths:\n    data = torch.load(path)"),
    ("load_once", "def f():\n    torch.save(m, 'a')\n    return torch.load('a')"),
    ("needless_copy", "def f():\n    a = copy.deepcopy(b)\n    a['x'] = 1\n    return a['y']"),
    ("needless_copy", "def f():\n    old = copy.deepcopy(net)\n    train(net)\n    return old(x)"),
    ("attention_weights", "out, weights = layer(x, x, x)\nplot(weights)"),
    ("new_iterator", "for step in range(9):\n    x = next(iter(unshuffled))"),
    (
        "fused_attention",
        "def f():\n    w = (q @ k.mT / 2).softmax(-1)\n    o = w @ v\n    return o, w",
    ),
    (
        "generate_in_batches",
        "import transformers\nfor n in ns:\n    x = tok(p)\n    p = m.generate(**x)",
    ),
]


def found_in(source, change, loaders=()):
    """The sites of a survey that saw the change's own signs on every line."""
    everywhere = [Site("t.py", line) for line in range(1, 2 + source.count("\n"))]
    calls = {change.noted: everywhere, OVER_NUMBERS: everywhere}
    sites = Sites("t.py", files=["t.py"], loaders=list(loaders), calls=calls)
    matches = change.matches(Script("t.py", ast.parse(source)), sites)
    lines = [Site("t.py", one.node.lineno) for one in matches if one.edits]
    return replace(sites, calls={**calls, change.name: lines})


def patched(folder, source, name, loaders=()):
    (folder / "t.py").write_text(source)
    profile = Profile("command", sites=found_in(source, SETTINGS[name], loaders))
    script = work(profile=profile, use=None, command="python t.py", folder=str(folder))
    copy = target_of(script).patched(cell("default", **{name: True}), machine(), True)
    subprocess.run(["git", "apply"], input=copy.patch.diff.encode(), cwd=folder, check=True)
    return (folder / "t.py").read_text()


def result_of(source):
    names = {}
    exec(source, names)
    return torch.as_tensor(names["result"])


@pytest.mark.parametrize(("name", "code", "expected"), EXAMPLES, ids=[one[0] for one in EXAMPLES])
def test_the_rewritten_code_gives_the_same_result(tmp_path, monkeypatch, name, code, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)
    source = f"{OPENING}{textwrap.dedent(code)}\n"
    new = patched(tmp_path, source, name)
    assert expected in new and new.count("#") == source.count("#")
    torch.testing.assert_close(result_of(new), result_of(source))


@pytest.mark.parametrize(("name", "code"), LEFT_ALONE)
def test_code_that_only_looks_alike_is_not_edited(name, code):
    assert not found_in(code, SETTINGS[name], [LoaderSite("DataLoader")]).calls[name]


def test_every_rewriting_has_an_example():
    with_own_tests = {"items_once", "new_iterator", "generate_in_batches"}
    assert {one[0] for one in EXAMPLES} | with_own_tests == {one.name for one in REWRITINGS}


def test_one_iterator_goes_on_through_the_epochs(tmp_path):
    source = f"{OPENING}loader, result = [1, 2], []\nfor step in range(3):\n"
    source += "    result.append(next(iter(loader)))\n"
    new = patched(tmp_path, source, "new_iterator", [LoaderSite("DataLoader", is_shuffled=True)])
    assert result_of(new).tolist() == [1, 2, 1]


class Steps:
    def __init__(self, *steps):
        self.transforms = list(steps)


class Pictures:
    classes = ("cat", "dog")

    def __init__(self, *steps):
        self.transform, self.made = Steps(*steps), []

    def __len__(self):
        return 10

    def __getitem__(self, index):
        self.made.append(index)
        picture = torch.full((2,), float(index))
        for step in self.transform.transforms:
            picture = step(picture)
        return picture, index % 2


def batches(dataset, **options):
    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(dataset, batch_size=4, shuffle=True, **options)
    return [batch for _ in range(2) for batch in loader]


def test_kept_items_give_the_same_batches_and_are_made_once():
    pictures = Pictures(torch.sqrt)
    assert keeping(torch, {"dataset": pictures})["keeping"] == "stacked=True"
    expected = batches(pictures)
    pictures.made.clear()
    kept = KeptItems(pictures, stacked=True)
    torch.testing.assert_close(batches(kept, collate_fn=list), expected)
    assert (pictures.made, kept.classes) == (list(range(10)), ("cat", "dog"))


def test_only_what_comes_before_the_first_random_step_is_kept():
    pictures = Pictures(torch.sqrt, lambda one: one.add_(torch.rand(2)), torch.neg)
    assert keeping(torch, {"dataset": pictures})["keeping"] == "fixed_steps=1"
    torch.testing.assert_close(batches(KeptItems(pictures, fixed_steps=1)), batches(pictures))
    assert not keeping(torch, {"dataset": pictures, "collate_fn": list})


def test_the_patch_for_kept_items_runs_without_corewise(tmp_path):
    source = f"{OPENING}data, options = [(1.0, 2), (3.0, 4)], {{}}\n"
    source += "print(*torch.utils.data.DataLoader(data, batch_size=2, **options))\n"
    loader = LoaderSite("DataLoader", Site("t.py", 6), keeping="stacked=True")
    new = patched(tmp_path, source, "items_once", [loader])
    assert "(KeptItems(data, stacked=True), batch_size=2, collate_fn=list, **options)" in new
    done = subprocess.run([sys.executable, "t.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[tensor([1., 3.], dtype=torch.float64), tensor([2, 4])]\n"


def test_a_loop_over_prompts_keeps_its_body(tmp_path):
    source = "import transformers\nfor prompt in prompts:\n    inputs = tokenizer(prompt)\n"
    source += "    show(prompt, model.generate(**inputs, max_new_tokens=3))\n"
    assert patched(tmp_path, source, "generate_in_batches").endswith(
        "for prompt, generated in zip(prompts, generate_each(model, (tokenizer(prompt) for prompt "
        "in prompts), max_new_tokens=3)):\n    show(prompt, generated)\n"
    )


@pytest.mark.slow
def test_batched_prompts_get_the_tokens_that_each_would_get_alone():
    import transformers

    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 1, "vocab_size": 12, "initializer_range": 1.0}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).eval()
    prompts = [{"input_ids": torch.randint(1, 12, (1, 2 + at % 5))} for at in range(20)]
    options = {"max_new_tokens": 8, "eos_token_id": 3, "pad_token_id": 0}
    alone = [model.generate(**one, **options).tolist() for one in prompts]
    assert [one.tolist() for one in generate_each(model, prompts, **options)] == alone
    assert (
        len(
            {
                len(out[0]) - one["input_ids"].shape[1]
                for out, one in zip(alone, prompts, strict=True)
            }
        )
        > 1
    )


DIFF = b"diff --git a/t.py b/t.py\n--- a/t.py\n+++ b/t.py\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n"


@pytest.mark.parametrize("diff", [DIFF, DIFF.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + DIFF])
def test_a_diff_applies_where_its_lines_have_moved_to(diff):
    assert applied(diff, lambda _: b"new\na\nb\n")["t.py"].split() == [b"new", b"a", b"c"]


@pytest.mark.parametrize(
    ("diff", "said"),
    [
        (DIFF, "does not fit t.py at line 1"),
        (b"hello", "no diff"),
        (DIFF.replace(b".py", b".yml"), "only Python"),
    ],
)
def test_a_diff_that_cannot_apply_says_why(diff, said):
    with pytest.raises(DiffError, match=said):
        applied(diff, lambda _: b"other\n")
