"""`guesswhat sweep`: success against one setting, over several experiments."""

import pytest
from PIL import Image

from guesswhat import GuessWhatError
from guesswhat.report.sweep import Experiment, sweep, write_sweep

KEY = "methods.single.tau"


def experiment(name, tau, success, lr=0.1, method="reinforce"):
    params = {"method": method, "methods": {"single": {"tau": tau}}, "rl": {"lr": lr}}
    test = {"reinforce": 1.0, "single": success}
    valid = {method: value + 1 for method, value in test.items()}
    return Experiment(name, params, {"table1": test, "validation": valid, "data": "scripted games"})


def test_a_key_of_an_entry_shows_that_entry_in_the_order_of_its_values(tmp_path):
    points = sweep([experiment("a", 10, 30.0), experiment("b", 2, 50.0, method="single")], KEY)
    table = write_sweep(points, KEY, tmp_path / "sweep.png")
    assert [row[:4] for row in table[1:]] == [["2", "51.00", "50.00", "b"], ["10", "31.00", "30.00", "a"]]
    assert {point.other_settings for point in points} == {""}
    assert (tmp_path / "sweep.csv").read_text().splitlines()[1].endswith("scripted games")
    assert Image.open(tmp_path / "sweep.png").format == "PNG"


def test_experiments_that_differ_in_more_are_kept_apart():
    experiments = [experiment("a", 1, 30.0), experiment("b", 2, 50.0, lr=0.5), experiment("c", 3, 40.0)]
    assert [(point.other_settings, point.value) for point in sweep(experiments, KEY)] == [
        ("rl.lr=0.1", 1),
        ("rl.lr=0.1", 3),
        ("rl.lr=0.5", 2),
    ]
    assert {point.success for point in sweep(experiments, "rl.lr")} == {1.0}


def test_a_key_that_the_method_overrides_is_refused():
    overriding = experiment("a", 1, 30.0, method="single")
    overriding.params["methods"]["single"]["rl"] = {"lr": 0.5}
    with pytest.raises(GuessWhatError, match=r"rl\.lr: has no effect on single.*methods\.single\.rl\.lr"):
        sweep([overriding], "rl.lr")


def test_a_wrong_key_is_named():
    with pytest.raises(GuessWhatError, match=r"rl.lt: no experiment has this key \(did you mean rl.lr"):
        sweep([experiment("a", 1, 30.0)], "rl.lt")


@pytest.mark.full
def test_a_sweep_ends_in_a_narrow_table_and_a_plot(project):
    project.run("dvc", "exp", "remove", "--all-commits")
    assert "no finished experiment" in project.run("guesswhat", "sweep", KEY, fails=True)
    for tau in (0.5, 3):
        project.run(
            "dvc", "exp", "run", "--temp", "-n", f"tau-{tau}", "-S", f"{KEY}={tau}", "-S", "method=single"
        )
    columns = f"^(Experiment|success|valid_success|{KEY})$"
    shown = project.run("dvc", "exp", "show", "--drop", ".*", "--keep", columns)
    assert max(map(len, shown.splitlines())) <= 80
    rows = [line.split() for line in project.run("guesswhat", "sweep", KEY).splitlines()[1:-1]]
    assert [(row[0], row[3]) for row in rows] == [("0.5", "tau-0.5"), ("3", "tau-3")]
    for _, valid, test, name in rows:
        [line] = [line for line in shown.splitlines() if name in line]
        assert [float(figure) for figure in line.split()[-3:-1]] == pytest.approx(
            [float(test), float(valid)], abs=0.011
        )
    assert (project.folder / "sweep.png").is_file()
    heading, *lines, _ = project.run("guesswhat", "experiments").splitlines()
    listed = {lines[n].partition(": ")[2]: lines[n + 2].split() for n in range(0, len(lines), 3)}
    settings = [
        f"method={method}, {KEY}={tau}"
        for method, tau in (("single", 0.5), ("single", 3), ("reinforce", 1.5))
    ]
    assert set(listed) == set(settings)
    column = heading.split().index("single") - 1
    expected = [*(row[2] for row in rows), project.runs()[2]["success"]]
    assert [float(listed[own][column]) for own in settings] == pytest.approx(
        [*map(float, expected)], abs=0.06
    )
    assert max(map(len, (heading, *lines))) <= 80
    assert (project.folder / "data/live/tau-3/single-0").is_dir()


def test_a_sweep_replaces_its_own_figures_and_no_other_file(tmp_path):
    points = sweep([experiment("a", 1, 30.0)], KEY)
    for _ in range(2):
        write_sweep(points, KEY, tmp_path / "sweep.png")
    (tmp_path / "notes.csv").write_text("mine")
    with pytest.raises(GuessWhatError, match=r"notes\.csv: is there already"):
        write_sweep(points, KEY, tmp_path / "notes.png")
    assert [(file.name, file.read_text()) for file in tmp_path.glob("notes*")] == [("notes.csv", "mine")]


def test_a_logarithmic_axis_shows_plain_numbers_and_the_file_is_the_same_each_time(tmp_path):
    points = sweep([experiment("a", 1, 30.0, lr=1e-5), experiment("b", 1, 40.0, lr=1e-2)], "rl.lr")
    for name in ("first.svg", "second.svg"):
        write_sweep(points, "rl.lr", tmp_path / name)
    svg = (tmp_path / "first.svg").read_text()
    assert "<!-- 1e\N{MINUS SIGN}04 -->" in svg  # Matplotlib puts each text into a comment
    assert svg == (tmp_path / "second.svg").read_text()
