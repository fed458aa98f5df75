"""Write the paragraph on the methods that a paper needs, with every value taken from the study's settings.

The paragraph is a list of sentences. A sentence may end in a citation, which templates/methods.tex writes
with LaTeX's \\cite, and the other pages as the authors and the year. templates/methods.bib has the entries.
"""

from typing import NamedTuple

from guesswhat.config.settings import (
    DETECTIONS,
    SUPERVISED,
    DecodingSettings,
    GuesserSettings,
    OracleSettings,
    QGenSettings,
    RLSettings,
    rl_settings_of,
)
from guesswhat.config.titles import title
from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.report import about, agents, marks, verdicts
from guesswhat.report.sentences import counted, join_with_and
from guesswhat.report.stored import StoredResults

# How a page cites each entry of methods.bib.
CITATIONS = {
    "devries2017": "de Vries et al., 2017",
    "lee2018": "Lee et al., 2018",
    "lin2014": "Lin et al., 2014",
    "schulman2017": "Schulman et al., 2017",
    "su2019": "Su, 2019",
    "williams1992": "Williams, 1992",
    "zhao2018": "Zhao and Tresp, 2018",
}
_OPTIMIZERS = {"adam": "Adam", "sgd": "SGD"}


class Sentence(NamedTuple):
    text: str  # with no full stop at its end, since the citation comes before that
    citation: str = ""  # a key of CITATIONS


def paragraph(stored: StoredResults, claims: list[Claim]) -> list[Sentence]:
    """Describe the data, the pretraining, the RL, each method, the evaluation and the software."""
    return [
        *_data(stored),
        *_pretraining(stored),
        *_reinforcement_learning(stored),
        *_each_method(stored),
        *_evaluation(stored, claims),
        _software(stored),
    ]


def _data(stored: StoredResults) -> list[Sentence]:
    splits = stored.summary["splits"]
    sizes = []
    for split, name in (("train", "training"), ("valid", "validation"), ("test", "test")):
        sizes.append(f"{splits[split]['games']:,} {name} games on {splits[split]['pictures']:,} pictures")
    sentences = [
        Sentence("We trained agents for the GuessWhat?! game", "devries2017"),
        Sentence(f"The data ({stored.data}) has {join_with_and(sizes)}"),
    ]
    if stored.has_coco_pictures:
        sentences.append(Sentence("The pictures and their objects come from COCO", "lin2014"))
    sentences.append(Sentence(f"The vocabulary has {stored.summary['words']:,} words"))

    features = stored.features
    if features.backbone == DETECTIONS:
        sentences.append(Sentence(f"The image features are the output of the detector {features.detector}"))
    elif features.has_network:
        layer = f", at the layer {features.layer}" if features.backbone == "vgg16" else ""
        weights = ", with our own weights" if features.weights else ""
        scaled = ", and are scaled to length 1" if features.normalize else ""
        network = f"the frozen network {features.backbone}{layer}{weights}"
        sentences.append(Sentence(f"The image features come from {network}{scaled}"))
    else:
        sentences.append(Sentence("The question generator is given no image features"))
    if features.objects:
        sentences.append(Sentence("The Oracle and the Guesser also get the features of each object's crop"))
    return sentences


def _pretraining(stored: StoredResults) -> list[Sentence]:
    sentences = [
        Sentence(
            "The Oracle, the Guesser and the question generator (QGen) were first trained on the recorded "
            "games with Adam, and each kept its best epoch on validation"
        )
    ]
    for name, settings in stored.model_settings.items():
        sentences.append(Sentence(_model(name, settings)))
        if isinstance(settings, QGenSettings) and settings.decoder == "bidirectional":
            sentences.append(Sentence("QGen decodes from both ends of a question at once", "su2019"))
        elif isinstance(settings, QGenSettings) and settings.decoder == "right-to-left":
            sentences.append(Sentence("QGen decodes from right to left"))
    return sentences


def _model(name: str, settings: OracleSettings | GuesserSettings | QGenSettings) -> str:
    """Describe one model's size and pretraining."""
    subject = title(name) if isinstance(settings, QGenSettings) else f"The {title(name)}"
    batch_unit = "questions" if isinstance(settings, OracleSettings) else "games"
    if isinstance(settings, QGenSettings):
        batch_unit = settings.batch_unit
    learning_rate = f"a learning rate of {settings.lr:g}"
    if settings.lr_decay < 1:
        learning_rate += (
            f" (multiplied by {settings.lr_decay:g} after each epoch, down to {settings.lr_min:g})"
        )
    size = f"{settings.hidden_size} hidden units and word embeddings of size {settings.word_size}"
    return (
        f"{subject} (the model {settings.model}, with {size}) "
        f"was trained for at most {counted(settings.epochs, 'epoch')}, with "
        f"{learning_rate}, batches of {settings.batch_size} {batch_unit}, a dropout of {settings.dropout:g} "
        f"and a patience of {counted(settings.patience, 'epoch')}"
    )


def _reinforcement_learning(stored: StoredResults) -> list[Sentence]:
    rl = stored.rl_settings
    game = stored.game_settings
    gradient = f"The gradient is the {rl.reduction} over the games of a batch"
    if rl.clamp:
        whose = "its elements" if rl.clamp_guesser else "its elements for QGen"
        gradient += f", and {whose} are clamped to ±{rl.clamp:g}"
    guess = "samples its guess" if rl.guess == "sample" else "picks the likeliest object"
    sentences = [
        Sentence(
            "QGen and the Guesser were then trained against the fixed Oracle by policy gradient, with a "
            "reward of 1 for a won game and a running mean of the reward as the baseline",
            "williams1992",
        ),
        Sentence(
            f"A training game has at most {counted(game.max_questions, 'question')} of at most "
            f"{counted(game.max_words, 'word')}, and the Guesser {guess}"
        ),
        Sentence("An epoch plays each training picture once, with a random target"),
        Sentence(gradient),
    ]
    if game.oracle_noise:
        sentences.append(Sentence(f"{100 * game.oracle_noise:g}% of the Yes and No answers were flipped"))
    if stored.paper_methods:
        sentences.append(Sentence("The methods follow Tempered Policy Gradient (TPG)", "zhao2018"))
    return sentences


def _each_method(stored: StoredResults) -> list[Sentence]:
    """Say what each method is, and how each group of methods with the same settings was optimised."""
    sentences = []
    titles_by_optimisation: dict[str, list[str]] = {}
    for name in stored.shown_runs:
        if name == SUPERVISED:
            continue
        citation = ""
        if name in stored.methods:
            method = stored.methods[name]
            citation = "schulman2017" if method.learner == "ppo" else ""
            optimisation = _optimisation(stored, name, rl_settings_of(method, stored.rl_settings))
            titles_by_optimisation.setdefault(optimisation, []).append(stored.title(name))
        elif stored.questioners[name].is_planner:
            citation = "lee2018"
        description = agents.describe(stored, name).removesuffix(".")
        sentences.append(Sentence(f"{stored.title(name)} {description}", citation))

    for optimisation, titles in titles_by_optimisation.items():
        sentences.append(Sentence(f"We trained {join_with_and(titles)} {optimisation}"))
    for note in (marks.untempered_note(stored), marks.tuning_note(stored), marks.starts_note(stored)):
        if note:
            sentences.append(Sentence(note.removesuffix(".")))
    return sentences


def _optimisation(stored: StoredResults, name: str, rl: RLSettings) -> str:
    last_epoch = stored.rl[name, stored.runs[name][0].seed].epochs[-1]
    return (
        f"with {_OPTIMIZERS[rl.optimizer]} for {counted(rl.epochs, 'epoch')} "
        f"({int(last_epoch['updates']):,} batches of {counted(rl.batch_size, 'game')}), "
        f"at learning rates of {rl.lr:g} for QGen and {rl.guesser_lr:g} for the Guesser"
    )


def _evaluation(stored: StoredResults, claims: list[Claim]) -> list[Sentence]:
    every = stored.rl_settings.validate_every or 1
    when = "after every epoch" if every == 1 else f"every {every} epochs"
    beam = stored.results.beam
    search = "greedy decoding" if beam == 1 else f"beam search of width {beam}"
    sentences = [
        Sentence(
            f"Each run was validated {when}, and its best epoch was tested on "
            f"{stored.results.runs[0].games:,} test games, with {search} and at most "
            f"{counted(stored.max_questions, 'question')}{_decoding_rules(stored.game_settings.decoding)}"
        )
    ]
    if stored.seeds == 1:
        return [*sentences, Sentence("Each method was trained once")]

    sentences.append(
        Sentence(
            f"We repeated the whole training, pretraining included, with {stored.seeds} seeds, and compare "
            "two methods by a paired t interval over the seeds"
        )
    )
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY]
    level = verdicts.level(primary[0].comparisons[0]) if primary else "95"
    if level == "95":
        return [*sentences, Sentence("The confidence level is 95%")]
    corrected = f"The comparisons that were named in advance have Bonferroni-corrected {level}% intervals"
    return [*sentences, Sentence(f"{corrected}, and all others have 95% intervals")]


def _decoding_rules(decoding: DecodingSettings) -> str:
    rules = ""
    if decoding.no_repeats:
        rules += ", none of which could be a repeat"
    if decoding.stop_at:
        rules += f"; a dialogue ended once the Guesser was {100 * decoding.stop_at:g}% sure"
    return rules


def _software(stored: StoredResults) -> Sentence:
    """Name the versions that made the results, and the commit from which the report was written."""
    used = about.versions_used(stored)
    versions = [f"{package} {used[package]}" for package in ("guesswhat", "torch") if package in used]
    text = f"The runs used {join_with_and(versions or ['guesswhat'])}"
    if stored.commit:
        text += f", and the results are those of the project's git commit {stored.commit.hash}"
        if stored.commit.has_changes:
            text += ", with changes to its settings or code that were not committed"
    return Sentence(text)
