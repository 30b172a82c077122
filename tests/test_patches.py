"""A cell as a patch: the smallest edit, in the file's own style, that `git apply` takes."""

import ast
import subprocess
import textwrap

import pytest

from corewise.records.errors import SkipError
from corewise.records.sites import Call, LoaderSite, ModelSite, OptimizerSite, Site, Sites
from corewise.records.work import Profile
from corewise.targets import target_of
from corewise.workflow import patches
from made_up import cell, machine, work

TRAINS = """\
    import gc

    import torch
    from torch.utils.data import DataLoader

    loader = DataLoader(
        data,
        batch_size=8,  # more would not fit
    )
    model = Net()
    model.load_state_dict(torch.load("model.pt"))
    optimizer = torch.optim.Adam(model.parameters())  # née SGD
    for batch in loader:
        model(batch).backward()
        # Then the next one.
        gc.collect()
        print("step")
    """


def at(line, is_direct=True, file="train.py"):
    return Site(file, line, is_direct)


def collections(*lines, file="train.py"):
    return [Call(at(line, file=file), "collect") for line in lines]


def patch_of(folder, source, change, name="train.py", env=None, **sites):
    """The patch, and the file once git has applied it."""
    source = source if isinstance(source, bytes) else textwrap.dedent(source).encode()
    (folder / name).write_bytes(source)
    profile = Profile("command", sites=Sites(name, threads=2, files=[name], **sites))
    where = {"use": None, "command": "python train.py", "folder": str(folder), "env": env or {}}
    copy = target_of(work(profile=profile, **where)).patched(change, machine(), True)
    assert (folder / name).read_bytes() == source
    if copy.patch.diff:
        (folder / "fix.patch").write_bytes(copy.patch.diff.encode("latin-1"))
        subprocess.run(["git", "apply", "fix.patch"], cwd=folder, check=True)
        assert [(folder / name).read_bytes()] == list(copy.files.values())
        ast.parse((folder / name).read_bytes())
    return copy.patch, (folder / name).read_bytes()


def changed(patch):
    return [line for line in patch.diff.splitlines()[3:] if line.startswith(("+", "-"))]


def everything(name="train.py"):
    return {
        "models": [
            ModelSite(
                "Net",
                [at(10, file=name)],
                calls=[at(14, file=name)],
                has_images=True,
                names=["model"],
                images=0,
            )
        ],
        "optimizers": [OptimizerSite("Adam", at(12, file=name), {"fused": False})],
        "loaders": [LoaderSite("DataLoader", at(6, file=name))],
        "needless_collections": collections(16, file=name),
    }


ALL_AT_ONCE = cell(
    "dataloader", 3, threads_per_worker=2, channels_last=True, optimizer="fused", gc_collect=False
)


def test_each_change_goes_to_its_line_and_comments_stay(tmp_path):
    patch, patched = patch_of(tmp_path, TRAINS, ALL_AT_ONCE, **everything())
    assert patched.decode() == textwrap.dedent("""\
        import gc

        import torch
        from torch.utils.data import DataLoader

        loader = DataLoader(
            data,
            batch_size=8,  # more would not fit
            num_workers=3,
            multiprocessing_context="fork",
        )
        model = Net()
        model.load_state_dict(torch.load("model.pt"))
        optimizer = torch.optim.Adam(model.parameters(), fused=True)  # née SGD
        for batch in loader:
            model(batch.to(memory_format=torch.channels_last)).backward()
            # Then the next one.
            print("step")
        """)
    assert patch.places["gc_collect"] == ["train.py:16"]
    assert patch.places["threads"] == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("import gc", "import gc  # x").rstrip("\n").encode(),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace("import gc\n\n", "# coding: latin-1\nimport gc\n").encode(
            "latin-1"
        ),
    ],
    ids=["crlf", "bom", "no last newline", "tabs", "latin-1"],
)
def test_a_file_keeps_the_form_that_it_was_saved_in(tmp_path, save):
    name = "my träin.py"
    _, clean = patch_of(tmp_path, TRAINS, ALL_AT_ONCE, **everything())
    _, saved = patch_of(
        tmp_path, save(textwrap.dedent(TRAINS)), ALL_AT_ONCE, name, **everything(name)
    )
    assert saved == save(clean.decode())


@pytest.mark.parametrize(
    ("call", "had", "change", "expected"),
    [
        ("DataLoader(d, num_workers=n)", 1, cell("dataloader", 2), "DataLoader(d, num_workers=2)"),
        (
            "DataLoader(d, **kw)",
            0,
            cell("dataloader", 2),
            "DataLoader(d, num_workers=2, **kw)",
        ),
        (
            "DataLoader(d, **kw)  # kw may have num_workers",
            0,
            cell("dataloader", 2),
            "DataLoader(d, **dict(kw, num_workers=2))  # kw may have num_workers",
        ),
        (
            "DataLoader(d, num_workers=args.j)",
            2,
            cell("serial", persistent_workers=True),
            "DataLoader(d, num_workers=args.j, persistent_workers=args.j > 0)",
        ),
        (
            "DataLoader(d, num_workers=2, prefetch_factor=4)",
            2,
            cell("dataloader", 0),
            "DataLoader(d, num_workers=0)",
        ),
    ],
)
def test_a_loaders_arguments_are_changed_however_they_were_given(
    tmp_path, call, had, change, expected
):
    options = ["prefetch_factor"] if "prefetch" in call else []
    loaders = [LoaderSite("DataLoader", at(3), workers=had, worker_options=options)]
    source = f"import torch\ndef main():\n    return {call}\n"
    _, patched = patch_of(tmp_path, source, change, loaders=loaders, has_main_guard=True)
    assert patched.decode().endswith(f"    return {expected}\n")


def test_a_call_inside_a_library_gets_the_librarys_own_option(tmp_path):
    source = 'import torch\nargs = TrainingArguments("out")\nTrainer(model, args).train()\n'
    inside = at(3, is_direct=False)
    change = cell("dataloader", 2, threads_per_worker=2, persistent_workers=True, optimizer="fused")
    sites = {
        "loaders": [LoaderSite("DataLoader", inside)],
        "optimizers": [OptimizerSite("AdamW", inside, {"fused": False})],
    }
    patch, _ = patch_of(tmp_path, source, change, **sites)
    assert changed(patch)[1] == (
        '+args = TrainingArguments("out", dataloader_num_workers=2, '
        'dataloader_persistent_workers=True, optim="adamw_torch_fused")'
    )
    with pytest.raises(SkipError, match="a library makes the call"):
        patch_of(tmp_path, "import torch\n\nlibrary.fit()\n", change, **sites)


def test_a_dtype_is_changed_where_it_is_named_for_the_model_and_its_inputs(tmp_path):
    source = """\
        import torch
        dtype = torch.float16
        model = Net().to(dtype)
        x = load().half()
        torch.save(model(x), "out.pt")
        small = weights.half()
        """
    models = [ModelSite("Net", [at(3)], at(3), [at(5)], dtype="float16")]
    patch, _ = patch_of(tmp_path, source, cell("intra_op", 2, weights="float32"), models=models)
    assert changed(patch)[1::2] == ["+dtype = torch.float32", "+x = load().float()"]


def test_a_patch_takes_the_variables_too_so_that_it_gives_the_whole_gain(tmp_path):
    source = '"""Scores."""\nfrom torch import nn\n\nout = model(x)  # the logits\n'
    change = cell("serial", inference_mode=True, huge_pages=True, allocator="retain")
    models = [ModelSite("Net", calls=[at(4)])]
    _, patched = patch_of(tmp_path, source, change, models=models)
    lines = patched.decode().splitlines()
    assert lines[1] == "import os" and lines[2].startswith('os.environ["THP_MEM_ALLOC_ENABLE"]')
    assert lines[3:5] == ["from torch import nn", "import torch"]
    assert "torch.set_num_threads(1)" in lines and "mallopt(-4, 0)" in patched.decode()
    assert lines[-2:] == ["with torch.inference_mode():", "    out = model(x)  # the logits"]


def test_variables_alone_make_no_patch_unless_the_script_would_overrule_them(tmp_path):
    source, change = "import torch\ntorch.set_num_threads(2)\n", cell("intra_op", 4)
    assert not patch_of(tmp_path, source, change)[0].diff
    own = {"sets_threads": True, "calls": {"set_num_threads": [at(2)]}}
    assert patch_of(tmp_path, source, change, **own)[1] == source.replace("2", "4").encode()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("torch.autograd.set_detect_anomaly(True)", "torch.autograd.set_detect_anomaly(False)"),
        ("with autograd.detect_anomaly(): go()", "with autograd.set_detect_anomaly(False): go()"),
        ("Trainer(detect_anomaly=True).fit(m)", "Trainer(detect_anomaly=False).fit(m)"),
    ],
)
def test_anomaly_detection_is_turned_off_where_it_was_turned_on(tmp_path, line, expected):
    change = cell("intra_op", 2, anomaly_detection=False)
    calls = {"set_anomaly_enabled": [at(2, is_direct="Trainer" not in line)]}
    _, patched = patch_of(tmp_path, f"import torch\n{line}\n", change, calls=calls)
    assert patched.decode() == f"import torch\n{expected}\n"


def test_a_block_that_loses_its_only_line_still_parses(tmp_path):
    source = "import gc\nif step % 2:\n    gc.collect()\nelse: gc.collect()\ndel x; gc.collect()\n"
    given = {"needless_collections": collections(3, 4, 5)}
    _, patched = patch_of(tmp_path, source, cell("intra_op", 2, gc_collect=False), **given)
    assert patched.decode().split("\n")[1:4] == ["if step % 2:", "    pass", "else: pass"]
    assert b"collect" not in patched and b"del x" in patched


def test_a_secret_near_the_change_stays_out_of_the_patch(tmp_path):
    change, secret = cell("intra_op", 2, gc_collect=False), "hunter2hunter2hunter2"
    given = {"needless_collections": collections(4), "env": {"API_TOKEN": secret}}
    patch, _ = patch_of(
        tmp_path, f"import gc\nlogin('{secret}')\n\ngc.collect()\ngo()\n", change, **given
    )
    assert patch.diff and secret not in patch.diff
    with pytest.raises(SkipError, match="holds a secret"):
        patch_of(tmp_path, f"import gc\n\nlogin('{secret}')\ngc.collect()\n", change, **given)


def test_somebody_elses_patch_is_left_alone_and_a_stale_one_of_ours_goes(tmp_path):
    patch, _ = patch_of(tmp_path, TRAINS, ALL_AT_ONCE, **everything())
    (tmp_path / "fix-2.patch").write_bytes(patch.diff.encode("latin-1"))
    (tmp_path / "fix.patch").write_text("mine")
    patches.write(tmp_path, [])
    assert [path.read_text() for path in tmp_path.glob("*.patch")] == ["mine"]


@pytest.mark.parametrize(
    ("names", "floats", "after"),
    [
        ("out", 1, "out = out.float()\n"),
        ("out, mean", 2, "out, mean = out.float(), mean.float()\n"),
        ("pair", 2, ""),
        ("tokens", 0, ""),
    ],
)
def test_what_leaves_a_bfloat16_block_is_float32_again(tmp_path, names, floats, after):
    model = ModelSite("Net", calls=[at(2)], names=["model"], float_outputs=floats)
    source = f"import torch\n{names} = model(x)\n"
    _, patched = patch_of(tmp_path, source, cell("default", precision="bfloat16"), models=[model])
    assert patched.decode().endswith(f"):\n    {names} = model(x)\n{after}")


def test_a_variable_stays_one_beside_the_users_diff_which_its_lines_would_break(tmp_path):
    diff = "--- a/train.py\n+++ b/train.py\n@@ -1,2 +1,2 @@\n import torch\n-slow()\n+quick()\n"
    (tmp_path / "edit.patch").write_text(diff)
    both = cell("default", allocator="retain", diffs=["edit.patch"])
    patch, patched = patch_of(tmp_path, "import torch\nslow()\n", both)
    assert patched == b"import torch\nquick()\n" and "allocator" not in patch.places
