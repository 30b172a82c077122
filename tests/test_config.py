import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corewise.cli.schema import schema_text
from corewise.config import matrix
from corewise.config.load import validate
from corewise.config.schema import Workload
from corewise.config.source import ConfigError, parse
from corewise.records.modes import modes_for
from project import ROOT

CLEAN = """\
rounds: 3
threads: [2, 4]
workloads:
  - name: 模型 one
    use: cpu_loop
    params: {iterations: 300000000}
    modes: [threading, intra_op]
    sweep:
      size: [1, 16]
    settings:
      pin: [false, true]
"""


def read(content, **overrides):
    source = parse("config.yaml", content if isinstance(content, bytes) else content.encode())
    config = validate(source, overrides)
    matrix.check_size(source, config)
    return config


def meaning(config):
    return json.dumps(
        [
            [
                w.name,
                w.rounds,
                matrix.sweep_params(w),
                list(map(str, matrix.cells(w, modes_for("steps")))),
            ]
            for w in config.workloads
        ]
    )


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n  - ", "\n\xa0\xa0- "),
        CLEAN.replace("use: ", "use:\xa0"),
        CLEAN.replace("300000000", "3e8"),
        CLEAN.replace("300000000", "300_000_000"),
        CLEAN.replace("[2, 4]", "2, 4"),
        CLEAN.replace("[2, 4]", "2\N{FULLWIDTH COMMA}4"),
        CLEAN.replace("[2, 4]", "['2', \"4\", 4.0]"),
        CLEAN.replace("[1, 16]", "1, 16"),
        CLEAN.replace("[threading, intra_op]", "Threading, INTRA-OP"),
        CLEAN.replace("[false, true]", "[no, Yes]"),
        CLEAN.replace("rounds: 3", "rounds: '3'"),
        CLEAN + "    env:\n    tune: false\n",
        "---\n" + CLEAN + "...\n",
    ],
)
def test_a_config_as_people_save_it_gives_the_same_plan(content):
    assert meaning(read(content)) == meaning(read(CLEAN))


@pytest.mark.parametrize("threads", ["2,4", ["2", "4"], "[2, 4]"])
def test_overrides_may_be_text(threads):
    other = CLEAN.replace("rounds: 3", "rounds: 9").replace("[2, 4]", "8")
    assert meaning(read(other, threads=threads, rounds="3")) == meaning(read(CLEAN))


def test_text_stays_as_typed_and_params_keep_their_types():
    [workload] = read(
        "workloads: {name: 3.10, use: cpu_loop, env: {A: 1.10, B: true},"
        " params: {lr: 1e-3, id: '7', day: 2026-01-02, name: 5, shape: [3, 4]}}"
    ).workloads
    assert (workload.name, workload.env) == ("3.10", {"A": "1.10", "B": "true"})
    assert workload.params == {
        "lr": 0.001,
        "id": "7",
        "day": "2026-01-02",
        "name": 5,
        "shape": [3, 4],
    }


def test_anchors_merge_and_unnamed_workloads_get_distinct_names():
    config = read("workloads:\n- &a {use: cpu_loop, rounds: 2}\n- {<<: *a, rounds: 7}")
    assert [(w.name, w.rounds) for w in config.workloads] == [("cpu_loop", 2), ("cpu_loop (2)", 7)]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("rounds", "round"), ':1: unknown key "round"; did you mean "rounds"?'),
        (CLEAN.replace("workloads", "workload"), ':3: unknown key "workload"; did you mean'),
        (CLEAN.replace("pin", "pins"), ':11: unknown key "pins"; did you mean "pin"?'),
        (
            CLEAN.replace("threading", "thread"),
            ':7: unknown mode "thread"; did you mean "threading"?',
        ),
        (CLEAN + "rounds: 4", ':12: duplicate key "rounds", first given on line 1'),
        (CLEAN + "modes: [ddp]", ':12: "modes" belongs to a workload'),
        (CLEAN.replace("[2, 4]", "[2, 0]"), ":2: threads must be at least 1, but is 0"),
        (CLEAN.replace("[2, 4]", "99999"), ":2: threads is beyond the limit of 4096"),
        (CLEAN.replace("[2, 4]", "true"), ":2: threads: expected a number, not true"),
        (CLEAN.replace("rounds: 3", "seconds: 2s"), ':1: seconds: expected a number, not "2s"'),
        (CLEAN.replace("rounds: 3", "seconds: .nan"), ":1: seconds "),
        (CLEAN.replace("[1, 16]", "1,000"), ':9: size: "1,000" is one number or several?'),
        (CLEAN.replace("cpu_loop", "cpu_lop"), ':5: "cpu_lop" is neither a built-in nor'),
        (CLEAN.replace("use: cpu_loop", "steps: 1"), ':4: a workload needs either "use" or'),
        (CLEAN + "    stop_after: 3", ':12: "stop_after" only goes with "command"'),
        (CLEAN + "    today: {mode: threading}", ":12: today needs both"),
        (CLEAN + "    tune: {budgt: 3}", ':12: unknown key "budgt"; did you mean "budget"?'),
        (CLEAN + "  - {name: 模型 one, use: cpu_loop}", ":12: two workloads are named"),
        ("workloads:\n- command: x\n  progress: '('", ":3: not a regex"),
        (CLEAN.replace("[2, 4]", "[2, 4"), ":2: not valid YAML"),
        (CLEAN.replace("    use", "\tuse"), "use spaces, not tabs"),
        (CLEAN.encode("gbk"), ":4: not UTF-8"),
        ("", ':1: expected keys such as "workloads:"'),
        ("a: !!python/object/apply:os.system [x]", ":1: the tag"),
        ("a: " + "[" * 5000, ":1: nested deeper than the limit"),
        ("a: &a [*a]", "does one refer to itself?"),
        (BOMB, "the aliases expand past the limit"),
        ("#" * 2**21, "larger than the limit of 1 MiB"),
        (
            CLEAN.replace("size: [1, 16]", f"{{a: &n {list(range(99))}, b: *n, c: *n}}"),
            "200,000 jobs",
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and len(value) < 70 else "",
)
def test_a_mistake_gives_one_line_with_its_place_and_cause(content, message):
    with pytest.raises(ConfigError) as caught:
        read(content)
    assert str(caught.value).startswith("config.yaml")
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_bad_override_is_blamed_on_the_command_line():
    with pytest.raises(ConfigError, match="--config rounds: rounds must be at least 1"):
        read(CLEAN, rounds=0)
    with pytest.raises(ConfigError, match='cannot set "round"; did you mean "rounds"'):
        read(CLEAN, round=1)


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ("use: modle.py:build", ':3: there is no file "modle.py"; did you mean "model.py"?'),
        ("python: /no/python\n  use: cpu_loop", ':3: there is no interpreter "/no/python"'),
        ("python: /bin/true\n  use: cpu_loop", ':3: "/bin/true" does not run as Python'),
        ("watch: src/*.py\n  use: cpu_loop", ':3: "src/*.py" matches no file'),
        ("modes: ddp\n  use: cpu_loop", ':3: mode "ddp" does not fit w, which is a step function'),
        ("modes: threading\n  command: touch ran", ':3: mode "threading" does not fit w'),
    ],
)
def test_what_is_missing_or_does_not_fit_is_a_config_error(project, workload, message):
    project.write("model.py", "")
    project.write("config.yaml", f"workloads:\n- name: w\n  {workload}")
    with pytest.raises(ConfigError) as caught:
        project.plan()
    assert message in str(caught.value)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=6,
)


def outcome_of(content):
    try:
        return meaning(read(content))
    except ConfigError as error:
        return str(error)


@given(st.dictionaries(st.sampled_from(list(Workload.model_fields)), JUNK, max_size=3))
def test_any_values_give_a_plan_or_a_message(keys):
    content = json.dumps({"workloads": [{"use": "cpu_loop", **keys}]})
    assert outcome_of(content).startswith(("[[", "config.yaml:"))


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 6),
    st.text("[]{}:,-&*!|>'\"%@ \n\t#?<a1\0", max_size=4),
)
def test_any_typo_gives_a_plan_or_a_message(at, deleted, typed):
    assert outcome_of(CLEAN[:at] + typed + CLEAN[at + deleted :]).startswith(("[[", "config.yaml:"))


def test_the_shipped_schema_is_current_and_accepts_the_shipped_configs():
    import jsonschema

    assert (ROOT / "docs/config.schema.json").read_text() == schema_text()
    validator = jsonschema.Draft202012Validator(json.loads(schema_text()))
    for path in [ROOT / "config.yaml", *ROOT.glob("examples/**/*.yaml")]:
        validator.validate(parse(path.name, path.read_bytes()).data)
    assert not validator.is_valid({"workloads": [{"use": "cpu_loop", "mode": "ddp"}]})
    assert not validator.is_valid({"workloads": [{"use": "cpu_loop"}], "rounds": 0})


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("rounds: Auto", "rounds", "auto"),
        ("margin: 3%", "margin", 0.03),
        ("margin: '0.03'", "margin", 0.03),
        ("heap: off", "heap", "off"),
        ("heap: false", "heap", "off"),
        ("fresh: true", "fresh", True),
    ],
)
def test_the_keys_about_precision_reach_each_workload(line, key, value):
    [workload] = read(f"{line}\nworkloads: [{{use: cpu_loop}}]").workloads
    assert getattr(workload, key) == value


@pytest.mark.parametrize("line", ["rounds: atuo", "margin: 5", "margin: 0", "heap: on"])
def test_a_mistake_in_those_keys_names_its_line(line):
    with pytest.raises(ConfigError, match=rf"(?s)config.yaml.*2.*{line.partition(':')[0]}"):
        read(f"workloads: [{{use: cpu_loop}}]\n{line}")
