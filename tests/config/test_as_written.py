"""params.yaml as people really write it: what they mean is read, or the cause is named."""

# ruff: noqa: RUF001 - Greek letters are the subject here

import shutil
from pathlib import Path

import pytest

from guesswhat.config.checks import check_files
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.titles import title
from guesswhat.config.yamlfile import parse_yaml
from guesswhat.data.published import describe_source
from tests.support.imports import ROOT

CLEAN = (ROOT / "params.yaml").read_text()
PLUGIN = """
from typing import Literal, Optional

def ask(
    games, sample=False, turns=3, name="a", words=("is", "it"), seed=None, greedy: bool | None = None,
    beams: "Optional[int]" = None, reply: Literal["yes", "no"] = "yes", answer=None, **more
): ...
"""


@pytest.fixture
def checked(plugins):
    """Return a function that checks params.yaml after replacing a piece of its text."""
    plugins("mine", PLUGIN)
    shutil.copy(ROOT / "plugins/anneal.py", "plugins")

    def check(old, new):
        assert CLEAN.count(old) == 1
        Path("params.yaml").write_text(CLEAN.replace(old, new))
        params = load_params()
        check_files(params)
        return params

    return check


def with_arguments(checked, text):
    params = checked("# mine: {ask: plugins.mine:ask}", f"mine: {{ask: plugins.mine:ask, {text}}}")
    return params.questioners["mine"].arguments


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample: no", "mine.sample: 'no' is not allowed; .* type bool; write true or false"),
        ("sample: Off", "mine.sample: 'Off' is not allowed"),
        ("sample: 'false'", "mine.sample: 'false' is not allowed"),
        ("greedy: no", "mine.greedy: 'no' is not allowed; .* type bool"),
        ("turns: '3'", "mine.turns: '3' is not allowed"),
        ("beams: None", "mine.beams: 'None' is not allowed; .* type int"),
        ("name: 1.10", "mine.name: 1.1 is not allowed; .* type str"),
        ("words: is it", "mine.words: 'is it' is not allowed; .* type list"),
        ("seed: None", "mine.seed: 'None' would reach plugins.mine:ask as text"),
        ("do_sample: no", "mine.do_sample: 'no' would reach"),
        ("generate: {do_sample: off}", "mine.generate: 'off' would reach"),
        ("since: 2027-01-05", "mine.since: 2027-01-05 is read as a date"),
        ("turns:3", r"line \d+: questioners.mine.turns:3 has no value"),
        ("turns: 1,5", "mine.5"),
        ("name: Hello, world", r"line \d+: questioners.mine.world has no value"),
    ],
)
def test_an_argument_that_a_plug_in_would_misread_is_named(checked, text, message):
    with pytest.raises(GuessWhatError, match=message):
        with_arguments(checked, text)


def test_arguments_that_fit_their_defaults_are_passed_on(checked):
    text = (
        "sample: 1, turns: 2.5, name: no, words: [yes, no], greedy: null, reply: no, answer: Yes, seed: 1e3"
    )
    assert with_arguments(checked, text) == {
        "sample": 1,
        "turns": 2.5,
        "name": "no",
        "words": ["yes", "no"],
        "greedy": None,
        "reply": "no",
        "answer": "Yes",
        "seed": 1000.0,
    }


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("{exclusive: no, hold: Off, qos: null}", {}),
        ("{exclusive: yes, hold: on}", {"exclusive": True, "hold": True}),
        ("{exclusive: user, nice: 0}", {"exclusive": "user", "nice": 0}),
        ("{kill-on-invalid-dep: no}", {"kill-on-invalid-dep": "no"}),
        ("{kill-on-invalid-dep: true}", {"kill-on-invalid-dep": "yes"}),
        ("{begin: '2027-01-05', time: 12:00:00}", {"begin": "2027-01-05", "time": "12:00:00"}),
    ],
)
def test_the_options_of_sbatch_are_read_as_they_are_meant(checked, options, flags):
    assert checked("options: null", f"options: {options}").launch.flags == flags


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("{qos:long}", r"line 19: launch.options.qos:long has no value"),
        ("{--qos=long}", "launch.options.--qos=long has no value"),
        ("{exclusive}", "launch.options.exclusive has no value.* `key: true` for a flag"),
        ("\n    qos:long:", "line 20: launch.options.qos:long has no value"),
        ("{nodelist: one,two}", "launch.options.two has no value"),
        ("{begin: 2027-01-05}", "line 19: launch.options.begin: DVC cannot read a date; put it in quotes"),
        ("{begin: 2027-01-05T08:00:00}", "launch.options.begin: DVC cannot read a date"),
        ("{begin: 2027-13-05}", "params.yaml: not valid YAML: month"),
    ],
)
def test_an_option_that_would_be_dropped_or_would_stop_dvc_is_named(checked, options, message):
    with pytest.raises(GuessWhatError, match=message):
        checked("options: null", f"options: {options}")


def test_a_date_in_the_place_of_text_is_named(checked):
    with pytest.raises(GuessWhatError, match=r"data\.label: 2027-01-05 is read as a date.* quotes"):
        checked("label: null", "label: 2027-01-05")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        f"---\n{CLEAN}...\n".encode(),
        CLEAN.replace("true", "True").replace("false", "FALSE").replace("null", "~").encode(),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
    ],
    ids=["CRLF", "byte-order mark", "document marks", "other spellings", "spaces at the ends"],
)
def test_a_file_that_was_saved_in_another_way_gives_the_same_settings(checked, saved):
    clean = checked("options: null", "options: null")
    Path("params.yaml").write_bytes(saved)
    check_files(load_params())
    assert load_params() == clean


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("TPG (τ = 1.5)", "TPG (τ = 1.5)"),
        (r"TPG ($\tau$ = 1.5)", "TPG (τ = 1.5)"),
        (r"'TPG, $\tau_{\max} \le 2$'", "TPG, τ_max ≤ 2"),
        (r'"$\tau$ and $\alpha_1$"', "τ and α₁"),  # in double quotes, YAML has made control characters
        (r"\(\epsilon = 10^{-3}\)", "ϵ = 10⁻³"),
        (r"$\mathrm{KL} \times 2$", "KL × 2"),
        ("from $5 to $10", "from $5 to $10"),
        (r"$\input{secret}$", r"$\input{secret}$"),
    ],
)
def test_a_formula_in_a_label_becomes_its_characters(written, shown):
    label = parse_yaml(f"label: {written}")["label"]
    assert title("mine", {"mine": label}) == shown
    assert describe_source("guesswhat", False, label) == shown
