"""The writer of params.yaml changes the values that it is asked to change, and no other character."""

import io
import random

import pytest
from ruamel.yaml import YAML

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params_writer import write_params
from guesswhat.config.yamlfile import read_yaml

REMOVED = object()


def rewrite(path, text, changes):
    """Write the text, make the changes to its dotted keys, and return the new text and the printed lines."""
    path.write_bytes(text.encode())
    content = read_yaml(path)
    for key, value in changes.items():
        *parents, name = key.split(".")
        section = content
        for parent in parents:
            section = section[parent]
        if value is REMOVED:
            del section[name]
        else:
            section[name] = value
    lines = write_params(path, content)
    return path.read_bytes().decode(), lines


CASES = {
    "the spelling of other values": (
        "---\na:\n    lr:   1e-3   # é\n    name: 'x'\n    none: ~\n    n: 1  # one\n",
        {"a.n": 2},
        "---\na:\n    lr:   1e-3   # é\n    name: 'x'\n    none: ~\n    n: 2  # one\n",
    ),
    "an anchor changes": ("a: &x [1, 2]\nb: *x  # b\n", {"a": [1]}, "a: &x [1]\nb: [1, 2]  # b\n"),
    "an alias changes": ("a: &x [1, 2]\nb: *x\n", {"b": [1]}, "a: &x [1, 2]\nb: [1]\n"),
    "both change alike": ("a: &x 1\nb: *x\n", {"a": 2, "b": 2}, "a: &x 2\nb: *x\n"),
    "an anchor is removed": ("a: &x 1\nb: *x\n", {"a": REMOVED}, "b: 1\n"),
    "a key inside an alias": (
        "a: &x\n  m: 1\n  n: 2\nb: *x\n",
        {"b.m": 3},
        "a: &x\n  m: 1\n  n: 2\nb: {m: 3, n: 2}\n",
    ),
    "an inherited key changes at its source": (
        "a: &x {m: 1, n: 2}\nb:\n  <<: *x\n",
        {"a.m": 3},
        "a: &x {m: 3, n: 2}\nb:\n  <<: *x\n  m: 1\n",
    ),
    "a key is added to the source of a merge": (
        "a: &x {m: 1}\nb:\n  <<: *x\n  n: 2\n",
        {"a.o": 3},
        "a: &x {m: 1, o: 3}\nb:\n  n: 2\n  m: 1\n",
    ),
    "a value that is left out": ("a:  # none\nb: 1\n", {"a": 2}, "a: 2  # none\nb: 1\n"),
    "a list in lines shrinks": (
        "a:\n- 1  # one\n- 2\n# b\nb: 1\n",
        {"a": [3]},
        "a:\n- 3  # one\n# b\nb: 1\n",
    ),
    "a list in lines grows": ("a:\n  - 1  # one\nb: 1\n", {"a": [1, 2]}, "a:\n  - 1  # one\n  - 2\nb: 1\n"),
    "a list in lines goes": ("a: &x  # list\n- 1\n- 2\nb: 1\n", {"a": None}, "a: &x null  # list\nb: 1\n"),
    "a text in lines": ("a: |\n  one\n  two\n\nb: 1\n", {"a": None}, "a: null\n\nb: 1\n"),
    "a removed key": (
        "a:\n  m: 1  # m\n  # below\n  n: 2\n",
        {"a.m": REMOVED},
        "a:\n  # below\n  n: 2\n",
    ),
    "new keys at two depths": (
        "a:\n  b:\n    m: 1\n\n# c\nc: 1",
        {"a.b.n": {"lr": 0.5}, "a.d": "plugins.mine:ask", "e": "no, yes"},
        "a:\n  b:\n    m: 1\n    n: {lr: 0.5}\n  d: plugins.mine:ask\n\n# c\nc: 1\ne: 'no, yes'",
    ),
    "a table": (
        "a: null  # rows\nb: 1\n",
        {"a": {"x": {"m": 1, "n": [1]}, "y": {"m": 2, "n": [1]}}},
        "a:  # rows\n  x: {m: 1, n: [1]}\n  y: {m: 2, n: [1]}\nb: 1\n",
    ),
}


@pytest.mark.parametrize(("text", "changes", "expected"), CASES.values(), ids=CASES)
def test_only_the_changed_values_are_written(tmp_path, text, changes, expected):
    assert rewrite(tmp_path / "params.yaml", text, changes)[0] == expected


def test_each_change_is_given_with_its_old_and_new_value(tmp_path):
    changes = {"a.m": "é", "a.n": REMOVED, "b": {"lr": 0.5}, "c": 1.0}
    _, lines = rewrite(tmp_path / "params.yaml", "a: {m: 1, n: [2]}\nb: null\nc: 1\n", changes)
    assert lines == ['a.m: 1 -> "é"', "a.n: [2] -> (not set)", "b.lr: (not set) -> 0.5"]


def test_a_layout_that_cannot_be_edited_is_left_as_it_is(tmp_path):
    text = "a:\n- m: 1\n  n: 2\n"
    with pytest.raises(GuessWhatError, match=r"params\.yaml: .* by hand:\na: "):
        rewrite(tmp_path / "params.yaml", text, {"a": [{"n": 2}]})
    assert (tmp_path / "params.yaml").read_text() == text


def random_value(rng, made, depth):
    """Return a value that often is one of those `made` before, which YAML then writes as an alias."""
    if made and rng.random() < 0.25:
        return rng.choice(made)
    if not depth or rng.random() < 0.3:
        return rng.choice([None, 0, 1e-05, True, "no", "a: b # c", ""])
    if rng.random() < 0.3:
        value = [random_value(rng, [], 0) for _ in range(rng.randrange(3))]
    else:
        value = {key: random_value(rng, made, depth - 1) for key in rng.sample("abcd", rng.randrange(4))}
    made.append(value)
    return value


def change_at_random(rng, mapping):
    for key in "abcd":
        if rng.random() < 0.1:
            mapping.pop(key, None)
        elif rng.random() < 0.15:
            mapping[key] = random_value(rng, [], 2)
        elif isinstance(mapping.get(key), dict):
            change_at_random(rng, mapping[key])


def test_any_changes_to_a_document_with_aliases_give_the_wanted_content(tmp_path):
    path = tmp_path / "params.yaml"
    for seed in range(100):
        rng = random.Random(seed)
        made = []
        yaml = YAML(typ="safe", pure=True)
        yaml.default_flow_style = rng.choice([False, None])
        text = io.StringIO()
        yaml.dump({key: random_value(rng, made, 3) for key in "abcde"}, text)
        path.write_text(text.getvalue())
        wanted = read_yaml(path)
        change_at_random(rng, wanted)
        write_params(path, wanted)
        assert read_yaml(path) == wanted, seed
