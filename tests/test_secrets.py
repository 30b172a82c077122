"""However a workload prints a secret, no part of it that matters is stored."""

import json
import pprint
import textwrap
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewise.config.secret_words import Hider
from corewise.processes.secrets import redact
from project import COREWISE

TOKEN = "tk9Zq4Lw7Xv2Rb8Nc5Hd3Jf6Mg1Ps0Yu"
AWKWARD = "Zq4L\"w7Xv'2Rb8\\Nc5H é/d3Jf<6Mg1&Ps0Y"
KEY = "-----BEGIN KEY-----\nQm9vZ2llV29vZ2ll\nWm9vbVpvb21ab29t\n-----END KEY-----"
PRINTERS = {
    "repr": repr,
    "ascii": ascii,
    "json": json.dumps,
    "json in an error": lambda value: repr(ValueError(json.dumps({"key": value}))),
    "bytes": lambda value: str(value.encode()),
    "url": lambda value: quote(value, safe=""),
    "start": lambda value: value[: len(value) * 3 // 4],
    "end": lambda value: value[len(value) // 4 :],
    "wrapped": lambda value: "\n".join(textwrap.wrap(value, 7)),
    "indented": lambda value: textwrap.indent(value, "  | "),
    "pprint": lambda value: pprint.pformat({"key": value}, width=20),
}


@pytest.mark.parametrize("show", PRINTERS.values(), ids=PRINTERS)
@pytest.mark.parametrize("secret", [TOKEN, AWKWARD, KEY], ids=["token", "awkward", "key"])
def test_a_secret_is_found_cut_escaped_or_spread_over_lines(secret, show):
    text = f"before {show(secret)} after"
    parts = ["Zq4L", "w7Xv", "2Rb8", "Nc5H", "d3Jf", "6Mg1", "Qm9v", "V29v", "Wm9v", "b21a"]
    for stored in (redact(text, {}, {"MINE": secret}), redact(text, {"API_KEY": secret})):
        assert stored.startswith("before ") and stored.endswith(" after")
        assert [part for part in parts if part in stored] == []


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=8), st.integers(0, 31))
def test_whatever_characters_it_holds(extra, at):
    secret = TOKEN[:at] + extra + TOKEN[at:]
    stored = redact(f"{secret!r} {json.dumps(secret)} {secret}", {}, {"MINE": secret})
    assert not any(TOKEN[start : start + 4] in stored for start in range(len(TOKEN) - 3))


@pytest.mark.parametrize(
    ("url", "printed"),
    [
        ("postgres://me:hunter2@db/x", "login failed with hunter2"),
        ("postgres://me:hunter2@db/x", "postgresql+psycopg://me:hunter2@db:5432/x"),
        ("redis://:p%40ss%21word@db", "Connection(password='p@ss!word')"),
        ("https://me:p@ss/word@db/x", "tried p@ss/word"),
    ],
)
def test_the_password_in_a_url_is_a_secret_by_itself(url, printed):
    stored = redact(printed, {"DATABASE": url})
    assert "hunter2" not in stored and "p@ss" not in stored


def test_a_traceback_stays_readable():
    text = 'File "/home/me/project/src/train.py", line 3, in <module>\nValueError: distilbert'
    shell = {"PATH": "/home/me/project/bin:/usr/bin", "LAST": "distilbert-base-uncased"}
    assert redact(text, shell, {"OUT": "/home/me/project/out", "SEED": "3"}) == text


@pytest.mark.slow
def test_none_reaches_a_results_folder_through_a_long_error(project):
    project.write(
        "w.py",
        """
        import os, urllib.parse
        def build(pad):
            others = f'{os.environ["PEM"]!r} {urllib.parse.urlsplit(os.environ["DB"]).password}'
            raise RuntimeError("x" * pad + os.environ["MINE"] + "y" * 1000 + others)
        """,
    )
    env = {"MINE": TOKEN, "PEM": KEY, "DB": "postgres://me:hunter2@db/x"}
    workloads = [
        {"use": "w.py:build", "params": {"pad": pad}, "env": env, "modes": []} for pad in (565, 581)
    ]
    project.config(*workloads)
    output = project.run(status=1)
    stored = b"".join(path.read_bytes() for path in project.results.rglob("*") if path.is_file())
    assert b"$PEM" in stored and b"(at w.py:5)" in stored
    for part in (TOKEN[:5], "Qm9vZ2ll", "hunter2"):
        assert part.encode() not in stored and part not in output


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("run --api-key abc123 --lr 1", "run --api-key ${API_KEY} --lr 1"),
        ("run --hf_token='a b' -v", "run --hf_token=${HF_TOKEN} -v"),
        ("TOKEN=x PGPASSWORD=y run", "TOKEN=${TOKEN} PGPASSWORD=${PGPASSWORD} run"),
        ("run wandb.apiKey=abc", "run wandb.apiKey=${WANDB_APIKEY}"),
        ("run postgres://me:p@ss@db/x", "run postgres://me:${SECRET}@db/x"),
        ("run 'https://a.example/x?token=abc&n=1'", "run 'https://a.example/x?token=${TOKEN}&n=1'"),
        ("run -H 'Authorization: Bearer abcdefgh1'", "run -H 'Authorization: Bearer ${SECRET}'"),
        (f"run --as {TOKEN}", "run --as ${MY_TOKEN}"),
        (f"run hf_{'a1' * 17}", "run ${SECRET}"),
    ],
)
def test_a_secret_in_a_command_gets_a_placeholder(command, shown):
    assert Hider({"MY_TOKEN": TOKEN}).text(command) == shown
    assert Hider({"MY_TOKEN": TOKEN}).text(shown) == shown


def test_what_only_sounds_like_a_secret_stays():
    command = (
        "TOKENIZERS_PARALLELISM=false run --max-tokens 4096 --tokenizer bert --pad-token PAD "
        "--sort-key length --use-auth-token true --token $HF_TOKEN --keypoints all --bypass some"
    )
    assert Hider({"USER": "somebody1", "SSH_KEY": "/keys/mine"}).text(command) == command


@pytest.mark.slow
def test_none_reaches_the_results_from_a_command_params_or_settings(project):
    secrets = [f"{word}Zq4Lw7Xv" for word in ("flag", "url", "front", "one", "two", "param")]
    flag, url, front, one, two, param = secrets
    project.write("job.py", "import os, sys, time\nprint(sys.argv, os.environ)\ntime.sleep(0.05)")
    project.write("w.py", "def build(api_key):\n    print(api_key)\n    return int")
    command = f"TOKEN={front} python job.py --api-key {flag} --as {TOKEN} redis://me:{url}@db"
    settings = {"env": [{"DB_PASSWORD": one}, {"DB_PASSWORD": two}]}
    project.config(
        {"command": command, "modes": ["serial"], "settings": settings},
        {"use": "w.py:build", "params": {"api_key": param}, "modes": []},
    )
    output = project.run(env={"MY_TOKEN": TOKEN})
    stored = b"".join(path.read_bytes() for path in project.results.rglob("*") if path.is_file())
    tables = str(project.summary()) + project.timings().to_csv()
    assert "${DB_PASSWORD_2}" in tables and "--api-key ${API_KEY}" in project.advice()[0]["command"]
    for secret in (*secrets, TOKEN):
        assert secret.encode() not in stored and secret not in tables + output
    ran = project.run(
        "exec",
        "--",
        command,
        command=COREWISE,
        env={"MY_TOKEN": TOKEN, "DB_PASSWORD": one, "DB_PASSWORD_2": two},
    )
    assert flag in ran and "the command was" not in ran
