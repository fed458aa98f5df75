"""Every setting, with the values that it allows.

The defaults are the paper's, or its authors' code's where it is silent, but for those in presets/paper.yaml.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Annotated, Any, Literal

from guesswhat.config.plugins import FORM, is_plugin
from guesswhat.config.schema import Plugin, Rule, optional

Count = Annotated[int, Rule("a whole number of 1 or more", lambda n: n >= 1)]
Whole = Annotated[int, Rule("a whole number from 0 to 2^32 - 1", lambda n: 0 <= n < 2**32)]
Amount = Annotated[float, Rule("a number of 0 or more", lambda x: x >= 0)]
Positive = Annotated[float, Rule("a number above 0", lambda x: x > 0)]
Dropout = Annotated[float, Rule("a number from 0 to below 1", lambda x: 0 <= x < 1)]
Decay = Annotated[float, Rule("a number above 0, up to 1", lambda x: 0 < x <= 1)]
Chance = Annotated[float, Rule("a number above 0 and below 1", lambda x: 0 < x < 1)]
Share = Annotated[float, Rule("a number from 0 to 1", lambda x: 0 <= x <= 1)]
Several = Annotated[int, Rule("a whole number of 10 or more", lambda n: n >= 10)]
Text = Annotated[str, Rule("some text", lambda text: bool(text.strip()))]
Address = Annotated[str, Rule("an http(s) address", lambda url: url.startswith(("http://", "https://")))]
Mirrors = Address | list[Address]


@dataclass(frozen=True, kw_only=True)
class Pluggable:
    """A section that can name plug-ins. Their `arguments` stand in params.yaml beside its own keys."""

    arguments: dict[str, Any] = field(default_factory=dict, hash=False, metadata={"optional": True})

    @property
    def plugins(self) -> dict[str, str]:
        """The plug-ins that it names, by key."""
        return {key: value for key, value in vars(self).items() if is_plugin(value)}


@dataclass(frozen=True)
class DataSettings:
    source: Literal["demo", "guesswhat", "coco"] = "guesswhat"
    path: Text | None = None
    max_games: Several | None = None
    scenes: Several = 3000
    games_per_picture: Count = 6
    seed: Whole = 0
    min_word_count: Count = 3
    label: Text | None = optional(None)
    colours: bool = optional(False)
    ordinals: bool = optional(False)


@dataclass(frozen=True)
class ArchiveSettings:
    url: Mirrors
    bytes: Count
    sha256: Annotated[str, Rule("64 hexadecimal digits", lambda text: len(text) == 64)]


@dataclass(frozen=True)
class DownloadSettings:
    folder: Text
    games_url: Mirrors
    photos_url: Mirrors
    train2014: ArchiveSettings
    val2014: ArchiveSettings


DETECTIONS = "detections"  # as a backbone, it gives QGen what the detector finds
DETECTOR = "facebook/detr-resnet-50"
HubName = Annotated[
    str,
    Rule(
        f"a model's name on huggingface.co, such as {DETECTOR}",
        lambda name: bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)),
    ),
]


@dataclass(frozen=True)
class FeatureSettings:
    backbone: Text = "vgg16"
    weights: Text | None = None
    layer: Literal["fc8", "fc7"] = "fc8"
    fit: Literal["crop", "squash"] = "crop"
    normalize: bool = False
    half: bool = True
    batch_size: Count = 32
    objects: bool = optional(False)
    detector: HubName = optional(DETECTOR)

    @property
    def has_network(self) -> bool:
        return self.backbone not in ("none", DETECTIONS)


@dataclass(frozen=True)
class PretrainSettings:
    """What the three models have in common."""

    word_size: Count = 300
    hidden_size: Count = 512
    dropout: Dropout = 0.5
    lr: Positive = 1e-4
    lr_decay: Decay = 1.0
    lr_min: Amount = 0.0
    batch_size: Count = 64
    epochs: Count = 30
    patience: Count = 5
    seed: Whole = 0

    @property
    def threads(self) -> int | None:
        """CPU threads; None for all. A small model's threads mostly wait, worst of all on a busy machine."""
        return 1 if self.hidden_size <= 128 else None


@dataclass(frozen=True)
class OracleSettings(PretrainSettings, Pluggable):
    object_size: Count = 512
    mlp_size: Count = 1536
    model: Literal["mlp", "released"] | Plugin = optional("mlp")


@dataclass(frozen=True)
class GuesserSettings(PretrainSettings, Pluggable):
    object_size: Count = 256
    hops: Count = 2
    model: Literal["memory", "released", "lstm", "belief"] | Plugin = optional("memory")

    def of_kind(self, model: Literal["belief"] | None) -> "GuesserSettings":
        """Return the settings of the Guesser that an entry with this `guesser` starts from."""
        return replace(self, model=model, arguments={}) if model else self


@dataclass(frozen=True)
class QGenSettings(PretrainSettings, Pluggable):
    lr: Positive = 1e-3
    decoder: Literal["left-to-right", "right-to-left", "bidirectional"] = "left-to-right"
    second_pass: Whole = optional(0)
    model: Literal["seq2seq", "released", "lstm"] | Plugin = optional("seq2seq")
    batch_unit: Literal["games", "questions"] = optional("games")
    reduction: Literal["mean", "sum"] = optional("mean")
    clamp: Positive | None = optional(None)

    @property
    def is_seq2seq(self) -> bool:
        return self.model in ("seq2seq", "released")

    @property
    def can_be_captured(self) -> bool:
        """Whether an RL step of this kind of QGen can be replayed as a CUDA graph."""
        return self.is_seq2seq and self.decoder != "bidirectional"


@dataclass(frozen=True)
class DecodingSettings:
    """Rules that an agent follows outside training. They are not from the paper, and change no weight."""

    no_repeats: bool = optional(False)
    stop_at: Chance | None = optional(None)

    def plus(self, more: "DecodingSettings | None") -> "DecodingSettings":
        """Return these rules with `more` added. Where both have a `stop_at`, that of `more` holds."""
        more = more or DecodingSettings()
        return DecodingSettings(self.no_repeats or more.no_repeats, more.stop_at or self.stop_at)


@dataclass(frozen=True)
class GameSettings:
    max_questions: Count = 8
    max_words: Count = 12
    decoding: DecodingSettings = optional(DecodingSettings())
    oracle_noise: Share = optional(0.0)


@dataclass(frozen=True)
class RLSettings:
    epochs: Count = 80
    batch_size: Count = 64
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: Amount = 1e-3
    guesser_lr: Amount = 1e-4
    reduction: Literal["sum", "mean"] = "sum"
    clamp: Positive | None = 5.0
    tempering: bool = True
    guess: Literal["sample", "argmax"] = "sample"
    reset_baseline: bool = False
    cuda_graph: Literal["auto", True, False] = "auto"
    threads: Count | None = None
    backend: Literal["auto", "plain"] = optional("auto")
    lagged_baseline: bool = optional(False)
    clamp_guesser: bool = optional(True)


@dataclass(frozen=True)
class OptimizerSettings:
    """The keys of `rl` that an entry of `methods` can set for itself."""

    optimizer: Literal["sgd", "adam"] | None = optional(None)
    lr: Amount | None = optional(None)
    guesser_lr: Amount | None = optional(None)
    batch_size: Count | None = optional(None)
    epochs: Count | None = optional(None)


_Reward = Annotated[
    str,
    Rule(f"a plug-in, named as {FORM} (question_cost and information_gain are keys of their own)", is_plugin),
]


@dataclass(frozen=True, kw_only=True)
class _Entry(Pluggable):
    """What any entry of `methods` can have beside its schedule of temperatures."""

    freeze: Literal["qgen", "guesser"] | None = optional(None)
    guesser: Literal["belief"] | None = optional(None)
    decoding: DecodingSettings | None = optional(None)
    rl: OptimizerSettings | None = optional(None)
    plays: Count = optional(1)
    baseline: Literal["running", "leave-one-out", "group"] = optional("running")
    entropy_bonus: Amount = optional(0.0)
    kl: Amount = optional(0.0)
    importance_weight: bool = optional(False)
    tempered_gradient: bool = optional(False)
    loss: Plugin | None = optional(None)
    reseed: Whole = optional(0)
    guesser_steps: Count = optional(1)
    reward: _Reward | None = optional(None)
    question_cost: Amount = optional(0.0)
    information_gain: Amount = optional(0.0)
    oracle_noise: Share | None = optional(None)  # in training, in the place of game.oracle_noise
    control_for: str | None = optional(None)  # the entry that the report compares with this one

    @property
    def has_reward(self) -> bool:
        """Whether QGen learns from another reward than success."""
        return bool(self.reward or self.question_cost or self.information_gain)

    @property
    def has_additions(self) -> bool:
        """Whether it adds an idea to the paper's update. Tuning, reseeding or freezing a player is none."""
        plain = "freeze", "rl", "reseed", "guesser_steps", "control_for", "arguments"
        return any(
            getattr(self, each.name) != each.default for each in fields(_Entry) if each.name not in plain
        )

    @property
    def is_beyond_paper(self) -> bool:
        return bool(self.plugins) or self.has_additions

    @property
    def can_be_captured(self) -> bool:
        """Whether its step can be replayed as a CUDA graph, which runs no Python and has fixed shapes."""
        return not (self.plugins or self.kl)


@dataclass(frozen=True)
class SingleSettings(_Entry):
    schedule: Literal["single"] = "single"
    tau: Amount = 1.5


@dataclass(frozen=True)
class ParallelSettings(_Entry):
    schedule: Literal["parallel"] = "parallel"
    taus: list[Amount] = field(default_factory=lambda: [1.0, 1.5])


@dataclass(frozen=True)
class DynamicSettings(_Entry):
    schedule: Literal["dynamic"] = "dynamic"
    tau_min: Amount = 0.5
    tau_max: Amount = 1.5
    tfidf_min: Amount = 0.0
    tfidf_max: Amount = 8.0


@dataclass(frozen=True)
class PluginSettings(_Entry):
    schedule: Plugin


MethodSettings = SingleSettings | ParallelSettings | DynamicSettings | PluginSettings


@dataclass(frozen=True)
class QuestionerSettings(Pluggable):
    """A player that needs no RL."""

    ask: Literal["planner"] | Plugin
    batch_size: Count = optional(64)
    detections: bool | None = optional(None)

    @property
    def is_planner(self) -> bool:
        return self.ask == "planner"


SUPERVISED = "supervised"  # the name of the pretrained agent, wherever it stands among the methods
PAPER_METHODS: dict[str, MethodSettings] = {
    "reinforce": SingleSettings(tau=1.0),
    "single": SingleSettings(),
    "parallel": ParallelSettings(),
    "dynamic": DynamicSettings(),
}


def shifted(seed: int, times: int) -> int:
    """Return another seed for each value of `times`, far from those that people choose."""
    return (seed + 1_000_003 * times) % 2**32


def temperatures(method: MethodSettings) -> list[float]:
    """Return the highest temperature of each of a game's plays. Those of a plug-in are not known."""
    if isinstance(method, ParallelSettings):
        return method.taus
    if isinstance(method, PluginSettings):
        return []
    return [method.tau if isinstance(method, SingleSettings) else method.tau_max]


def plays_fault(method: Pluggable, schedule_plays: int) -> Iterator[str]:
    if isinstance(method, _Entry) and method.baseline != "running" and method.plays * schedule_plays < 2:
        yield f"baseline: {method.baseline} compares the plays of one game; set plays to 2 or more"


def settings_of(method: MethodSettings, rl: RLSettings) -> RLSettings:
    """Return `rl` with the keys that this method sets for itself."""
    own = asdict(method.rl or OptimizerSettings())
    return replace(rl, **{name: value for name, value in own.items() if value is not None})


def rate_to_tune(method: MethodSettings, rl: RLSettings) -> Literal["lr", "guesser_lr"] | None:
    """Return the key of the learning rate that tuning chooses for this method, or None if it trains nothing.

    That is QGen's rate, or else the Guesser's. A player is frozen by `freeze` or by a learning rate of 0.
    """
    resolved = settings_of(method, rl)
    if method.freeze != "qgen" and resolved.lr > 0:
        return "lr"
    if method.freeze != "guesser" and resolved.guesser_lr > 0:
        return "guesser_lr"
    return None


def rules_of(method: MethodSettings, game: GameSettings) -> GameSettings:
    """Return `game` with this method's rules of decoding added."""
    return replace(game, decoding=game.decoding.plus(method.decoding))


@dataclass(frozen=True)
class EvaluateSettings:
    beam: Count = 1
    min_words: Count = 1
    length_penalty: Amount = 1.0
    max_questions: Count | None = optional(None)
    oracle_noise: list[Share] | None = optional(None)

    def further_noise(self, game: GameSettings) -> list[float]:
        """Return the levels to score at, but for the game's own."""
        return sorted(set(self.oracle_noise or ()) - {game.oracle_noise})

    def applied_to(self, game: GameSettings) -> GameSettings:
        return replace(game, max_questions=self.max_questions or game.max_questions)


@dataclass(frozen=True)
class ComparisonSettings:
    """The question whether `method` beats `against`."""

    method: Text
    against: Text = optional("reinforce")
    gain: Annotated[float, Rule("a number above 0, up to 100", lambda x: 0 < x <= 100)] | None = optional(
        None
    )
    primary: bool = optional(False)
    measure: Literal["success", "questions"] = optional("success")
    within: Annotated[float, Rule("a number above 0, up to 100", lambda x: 0 < x <= 100)] | None = optional(
        None
    )


@dataclass(frozen=True)
class TuneSettings:
    """The grid of `guesswhat tune`."""

    seeds: list[Whole]
    lr: list[Positive]
    tau: list[Annotated[float, Rule("a temperature above 1", lambda x: x > 1)]]
    entropy_bonus: list[Positive]


@dataclass(frozen=True)
class Tuned:
    """What `guesswhat tune` records of an entry."""

    trials: Count
    seeds: list[Whole]
    at_edge: bool  # whether the best trial lay on the grid's edge
    settings: Text  # a hash of the settings that it chose, and of those that it chose them under
    inputs: Text | None = optional(None)  # a hash of the code, the plug-ins and the user's data


@dataclass(frozen=True)
class ReportSettings:
    samples: Count = 9
    seed: Whole = 0
    recorded: bool = optional(True)
    publish: bool = optional(False)
    comparisons: list[ComparisonSettings] | None = optional(None)
    methods: list[Text] | None = optional(None)
    labels: dict[str, Text] | None = optional(None)
    tuned: dict[str, Tuned] | None = optional(None)

    def is_private(self, source: str) -> bool:
        """Whether the pictures and the recorded dialogues stay out of git."""
        return source != "demo" and not self.publish


Minutes = Annotated[int, Rule("minutes, as a whole number of 1 or more", lambda n: n >= 1)]
Memory = Annotated[
    str, Rule("an amount such as 16G or 500M", lambda text: bool(re.fullmatch(r"\d+[MGT]B?", text)))
]

Option = Annotated[
    object, Rule("text, a number, or true for a bare flag", lambda value: not isinstance(value, list | dict))
]
# DVC reads YAML 1.2, in which these words are text. To the older YAML, and to most people, they are not.
SWITCH_WORDS = dict.fromkeys(("yes", "on", "true"), True) | dict.fromkeys(("no", "off", "false"), False)
_OURS = "`guesswhat run` could not follow such a job; leave it out"
_ELSEWHERE = "jobs on another cluster cannot be followed; run `guesswhat run` on that cluster's login node"
REFUSED_OPTIONS = dict.fromkeys(("clusters", "cluster", "M"), _ELSEWHERE) | dict.fromkeys(
    ("array", "chdir", "parsable", "quiet", "test-only", "wait", "wrap"), _OURS
)


@dataclass(frozen=True)
class LaunchSettings:
    """Where the jobs run. All the keys after `jobs` are for Slurm."""

    executor: Literal["local", "slurm"] = optional("local")
    jobs: Count | None = optional(None)
    partition: Text | None = optional(None)
    account: Text | None = optional(None)
    time: Minutes = optional(240)
    memory: Memory | None = optional("16G")
    cpus: Count | None = optional(None)
    gpus: Literal[0, 1] | None = optional(None)
    options: dict[str, Option] | None = optional(None)

    @property
    def flags(self) -> dict[str, object]:
        """`options` by sbatch's names, without those that are switched off. True stands for a bare flag."""
        flags: dict[str, object] = {}
        for written, value in (self.options or {}).items():
            name = str(written).lstrip("-").replace("_", "-")
            if name == "kill-on-invalid-dep":  # the one option of sbatch whose value is the word yes or no
                flags[name] = "yes" if value is True else value
            else:
                flags[name] = SWITCH_WORDS.get(str(value).lower(), value)
        return {name: value for name, value in flags.items() if value is not None and value is not False}
