"""What a reader must know before trusting a row of the report's tables. See also run_warnings.py.

- A *mark* follows a method's title. For example, a dagger says that the method is not from the paper.
- A *note* is a sentence under a table: on changed settings, tuning, or the object detector.

The modules that build tables add the marks, and templates/notes.txt calls the functions that return notes.
Most functions take a `Study`, and study.py explains its lists of methods.
"""

import json
from collections import defaultdict
from typing import Any

from guesswhat.config.settings import PAPER_METHODS, SUPERVISED, PluginSettings
from guesswhat.report.cells import Abbreviated, Table, with_last_column
from guesswhat.report.run_warnings import warnings_of
from guesswhat.report.sentences import counted, join_with_and, with_verb
from guesswhat.report.study import Study
from guesswhat.storage.results import left_out_sentence

NOT_FROM_PAPER = "\N{DAGGER}"
HAS_WARNING = "\N{DOUBLE DAGGER}"


def value_as_written(value: Any) -> str:
    """Return a setting's value as params.yaml would have it."""
    return value if isinstance(value, str) else json.dumps(value)


# Settings that are not the paper's


def marked_title(study: Study, name: str) -> Abbreviated:
    """Return the method's title, and say if the method is not as the paper has it.

    A CSV file says so in words. A page uses a dagger for a method that is not from the paper, and a double
    dagger for one with a warning. A title that the user chose in `report.labels` gets no words added.
    """
    title = study.title(name)
    remark = "" if name in (study.settings.labels or {}) else _remark(study, name)
    in_words = f"{title} ({remark})" if remark else title
    on_a_page = in_words if study.is_row_of_paper(name) else f"{title} {NOT_FROM_PAPER}"
    if warnings_of(study, name):
        on_a_page += f" {HAS_WARNING}"
    return Abbreviated(in_words, short=on_a_page)


def _remark(study: Study, name: str) -> str:
    """Say in a few words how the row differs from the paper's row of the same name, if it does."""
    if name == SUPERVISED:
        return ""
    if not study.is_row_of_paper(name):
        return "not from the paper"
    if name not in study.paper_methods or name in study.untempered_reruns:
        return f"rerun of {study.title('reinforce')}"
    if not study.tempering and name != "reinforce":
        return "not tempered"
    return "own settings" if changes(study, name, but_tuned=True) else ""


def legend(table: Table) -> str:
    """Explain the marks in the first column of a table that is ready for a page."""
    titles = " ".join(row[0] for row in table)
    sentences = []
    if NOT_FROM_PAPER in titles:
        sentences.append(f"{NOT_FROM_PAPER} This method is not from the paper.")
    if HAS_WARNING in titles:
        sentences.append(f"{HAS_WARNING} This method has a warning, which stands under Table 1.")
    return " ".join(sentences)


def changes(study: Study, name: str, but_tuned: bool = False) -> str:
    """List the settings that differ from those of the paper's method of this name, as in "tau = 2.0".

    If the paper has no such method, every setting that is not at its default is listed. `but_tuned` leaves
    out the values that `guesswhat tune` chose, because `tuned_values_note` lists those.
    """
    changed = _changed_settings(study, name)
    if but_tuned and name in study.tuned:
        changed = {key: value for key, value in changed.items() if not _is_tuned(study, name, key, value)}
    return ", ".join(f"{key} = {value_as_written(value)}" for key, value in changed.items())


def _changed_settings(study: Study, name: str) -> dict[str, Any]:
    """Return the settings that `changes` lists, by key. The supervised agent has none."""
    if name in study.questioners:
        questioner = study.questioners[name]
        settings = {"ask": questioner.ask} | questioner.arguments
        if name in study.given_detections:
            settings["detections"] = True
        if questioner.decoding and questioner.decoding.stop_at:
            settings["decoding.stop_at"] = questioner.decoding.stop_at
        return settings
    if name not in study.methods:
        return {}
    # A method that the paper lacks is compared with the defaults that all methods share. `PluginSettings`
    # serves for those, because it adds no temperature settings of its own.
    defaults = PluginSettings(schedule="")
    usual = PAPER_METHODS.get(name, defaults).by_key
    return {key: value for key, value in study.methods[name].by_key.items() if value != usual.get(key)}


def _is_tuned(study: Study, name: str, key: str, value: Any) -> bool:
    """Tell whether `guesswhat tune` can have chosen this value of a setting, for one of the paper's methods.

    Tuning chooses one learning rate. If the grid has several values for it, tuning also chooses the key that
    `tune.search` names, or else the highest temperature of a tempered method.
    """
    tuning = study.tuning[name]
    if key == f"rl.{tuning.rate_key}":
        return True
    if tuning.is_rate_alone:
        return False
    if tuning.searched_key:
        return key == tuning.searched_key
    if name == "reinforce":
        return False
    if key == "taus":  # Parallel-TPG plays at 1 and at one higher temperature, and tuning changes the latter
        return value[:-1] == [1] and value[-1] > 1
    return key in ("tau", "tau_max") and value > 1


def with_changes_column(table: Table, study: Study) -> Table:
    """Add a column with each method's changed settings. The table's last rows are the shown methods."""
    return with_last_column(
        table, "differs from the paper", [changes(study, name) for name in study.shown_runs]
    )


def changes_note(study: Study, of_papers: bool) -> str:
    """Return a sentence for each row with changed settings.

    `of_papers` chooses the rows: those of the paper's methods if it is true, and all the others if not.
    """
    sentences = []
    for name in study.shown_runs:
        changed = changes(study, name, but_tuned=of_papers)
        if changed and (name in study.paper_methods) == of_papers:
            sentences.append(f"{study.title(name)} has these settings in params.yaml: {changed}.")
    return " ".join(sentences)


def starts_note(study: Study) -> str:
    """Say which methods were fine-tuned before RL, in one sentence for each set of further games."""
    groups = defaultdict(list)  # the methods' titles, by the source and the number of their further games
    for name, runs in study.shown_runs.items():
        source = study.methods[name].start_from if name in study.methods else None
        if source:
            games = int(study.rl[name, runs[0].seed].epochs[0]["games"])
            groups[source, games].append(study.title(name))

    sentences = []
    for (source, games), titles in groups.items():
        whose = f"that {study.title(source)} played" if source in study.questioners else f"from {source}"
        sentences.append(
            f"Before RL, {with_verb(titles, 'was', 'were')} fine-tuned on {games:,} further games {whose}, "
            "all on training pictures. Those count among the training games."
        )
    return " ".join(sentences)


# Tuning


def tuned_to(study: Study, name: str) -> str:
    """Return the values that tuning chose for a row. The text is empty in a study with no tuning."""
    if name not in study.tuning:
        return "not tuned" if study.tuning and name in study.methods else ""
    tuning = study.tuning[name]
    if not tuning.holds:  # the settings, the code or the data have changed since tuning
        return "not tuned with these settings"
    if tuning.record.at_edge:
        return f"{tuning.choice} (at the edge of the values tried, so a better one may exist)"
    return tuning.choice


def tuned_values_note(study: Study) -> str:
    """List the values that tuning chose for each shown method. The text is empty if nothing was tuned."""
    values = {study.title(name): tuned_to(study, name) for name in study.shown_runs}
    return " ".join(f"{title}: {chosen}." for title, chosen in values.items() if chosen)


def tuning_note(study: Study) -> str:
    """Say how much tuning the methods got, in one sentence for each group that was tuned alike."""
    groups = defaultdict(list)  # the methods' titles, by their budget of tuning
    for name in study.tuned:
        if name in study.shown_runs:
            tuning = study.tuning[name]
            record = tuning.record
            budget = (record.trials, record.epochs, len(record.seeds), tuning.shares_seeds)
            groups[budget].append(study.title(name))

    shown_methods = [name for name in study.methods if name in study.shown_runs]
    sentences = []
    for (trials, epochs, seed_count, shares_seeds), titles in groups.items():
        who = "Each method" if len(titles) == len(shown_methods) else join_with_and(titles)
        if shares_seeds:
            seeds = f"{counted(seed_count, 'seed')}, which this study uses too"
        else:
            seeds = counted(seed_count, "other seed")
        sentences.append(f"{who} got {counted(trials, 'trial')} of tuning, on validation and with {seeds}.")
        if epochs:
            sentences.append(f"Each trial had {epochs} epochs, so it was shorter than the runs shown here.")
    return " ".join(sentences)


# Other notes. Each is empty if it does not apply.


def untempered_note(study: Study) -> str:
    """Say that a study with `rl.tempering: false` cannot judge tempering, and which rows are reruns."""
    if study.tempering:
        return ""
    note = (
        "rl.tempering is false, as in the authors' released code, so every word is drawn at temperature 1, "
        "and this report gives no verdict on tempering."
    )
    if study.untempered_reruns:
        reruns = join_with_and([study.title(name) for name in study.untempered_reruns])
        note += f" The rows of {reruns} are reruns of one method, {study.title('reinforce')}."
    return note


def sample_note(study: Study) -> str:
    """Say that the rows were scored on a sample of the games, if `evaluate.games` has left some out."""
    if study.results.runs[0].games != study.games_limit:
        return ""
    return (
        f"Every row is scored on the same random sample of {study.games_limit:,} games of each split, "
        "spread over the pictures (evaluate.games)."
    )


def left_out_note(study: Study) -> str:
    """Return a sentence for each row that is missing because the data is too small for its player."""
    return " ".join(
        left_out_sentence(study.title(name), reason) for name, reason in study.results.left_out.items()
    )


def detector_note(study: Study) -> str:
    """Say which players get an object detector's output, and whether the detector saw the test pictures."""
    qgens_detector = study.results.detector  # empty unless the detections are QGen's image features
    players = ["QGen"] if qgens_detector else []
    players += [study.title(name) for name in study.given_detections if name in study.shown_runs]
    if not players:
        return ""
    detector = qgens_detector.get("detector", study.detected.detector)
    note = f"The detections of {detector} are given to {join_with_and(players)}."
    if not (qgens_detector.get("knows_coco") or study.detected.knows_coco):
        return note
    if study.has_coco_pictures:
        return (
            f"{note} That detector was trained on COCO, and the test pictures are COCO's, so it has seen "
            "most of them. On new photos these agents may win less often."
        )
    return (
        f"{note} That detector was trained on COCO. If the test pictures come from there, it has seen them."
    )
