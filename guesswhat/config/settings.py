"""Every setting of params.yaml, as one frozen dataclass for each section. params.yaml explains each key.

`schema.parse` builds these classes from the file, and checks each value against its annotation. A field must
be in the file unless it is marked `optional`. The defaults are the paper's values, or those of its authors'
code where the paper is silent. presets/paper.yaml lists the few exceptions.

A *method* is one way of training by RL. Each is an entry under `methods`, and gets a row in the report.
A *play* is one dialogue about a game, and a method may play each training game several times.
A *plug-in* is a class or function of the user's, which params.yaml names as `plugins.MODULE:NAME`.

The values of these fields are hashed to decide whether a stored result is still valid. Renaming a field
therefore retrains every model that reads it.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Annotated, Any, Literal

from guesswhat.config.plugins import FORM, declared_arguments, is_plugin
from guesswhat.config.schema import Plugin, Rule, optional, shared_with_plugins

SUPERVISED = "supervised"  # the name of the pretrained agent, wherever it is listed among the methods
DETECTIONS = "detections"  # the backbone that gives QGen the detector's findings as its image features
DETECTOR = "facebook/detr-resnet-50"  # the default object detector

# The types of the values. Each `Rule` has the wording for an error message, and then the condition.
Count = Annotated[int, Rule("a whole number of 1 or more", lambda n: n >= 1)]
Whole = Annotated[int, Rule("a whole number from 0 to 2^32 - 1", lambda n: 0 <= n < 2**32)]
TenOrMore = Annotated[int, Rule("a whole number of 10 or more", lambda n: n >= 10)]
Minutes = Annotated[int, Rule("minutes, as a whole number of 1 or more", lambda n: n >= 1)]
Amount = Annotated[float, Rule("a number of 0 or more", lambda x: x >= 0)]
Positive = Annotated[float, Rule("a number above 0", lambda x: x > 0)]
Dropout = Annotated[float, Rule("a number from 0 to below 1", lambda x: 0 <= x < 1)]
Decay = Annotated[float, Rule("a number above 0, up to 1", lambda x: 0 < x <= 1)]
Chance = Annotated[float, Rule("a number above 0 and below 1", lambda x: 0 < x < 1)]
Share = Annotated[float, Rule("a number from 0 to 1", lambda x: 0 <= x <= 1)]
PercentagePoints = Annotated[float, Rule("a number above 0, up to 100", lambda x: 0 < x <= 100)]
HighTemperature = Annotated[float, Rule("a temperature above 1", lambda x: x > 1)]
Number = Annotated[object, Rule("a number", lambda value: type(value) in (int, float))]
Text = Annotated[str, Rule("some text", lambda text: bool(text.strip()))]
Sha256 = Annotated[str, Rule("64 hexadecimal digits", lambda text: len(text) == 64)]
Address = Annotated[str, Rule("an http(s) address", lambda url: url.startswith(("http://", "https://")))]
Mirrors = Address | list[Address]
HubName = Annotated[
    str,
    Rule(
        f"a model's name on huggingface.co, such as {DETECTOR}",
        lambda name: bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)),
    ),
]
Memory = Annotated[
    str, Rule("an amount such as 16G or 500M", lambda text: bool(re.fullmatch(r"\d+[MGT]B?", text)))
]
RewardPlugin = Annotated[
    str,
    Rule(f"a plug-in, named as {FORM} (question_cost and information_gain are keys of their own)", is_plugin),
]
SbatchValue = Annotated[
    object, Rule("text, a number, or true for a bare flag", lambda value: not isinstance(value, list | dict))
]
# Whether this is the name of a method depends on the rest of the file, so conflicts.py checks that.
MethodName = Annotated[str, Rule("the name of another entry of `methods`", lambda name: bool(name.strip()))]


@dataclass(frozen=True, kw_only=True)
class Pluggable:
    """The base of every section that can name plug-ins.

    In params.yaml, a plug-in's arguments stand beside the section's other keys. `arguments` collects them.
    """

    arguments: dict[str, Any] = field(default_factory=dict, hash=False, metadata={"optional": True})

    @property
    def plugins(self) -> dict[str, str]:
        """The plug-ins that this section names, such as {"reward": "plugins.mine:reward"}."""
        return {key: value for key, value in vars(self).items() if is_plugin(value)}

    def arguments_for(self, plugin: str) -> dict[str, Any]:
        """Return `arguments`, and the value of each key that this plug-in shares with the library."""
        arguments = dict(self.arguments)
        declared = declared_arguments(plugin)
        values = asdict(self)
        for setting in fields(self):
            is_shared = setting.metadata.get("shared") and setting.name in declared
            if is_shared and values[setting.name] is not None:
                arguments[setting.name] = values[setting.name]
        return arguments

    @classmethod
    def built_in_arguments(cls, mapping: dict[str, Any]) -> type | None:
        """Return the dataclass of the further keys that a built-in part takes, if the mapping names one."""
        return None


# The data


@dataclass(frozen=True)
class DataSettings:
    """`data`: where the games for supervised training come from.

    The source `guesswhat` has games that people played. `demo` generates pictures, and `coco` reads the
    user's pictures in COCO's format. For these two, rule-based *scripted players* write the dialogues.
    """

    source: Literal["demo", "guesswhat", "coco"] = "guesswhat"
    path: Text | None = None  # the user's folder; without one, the source `guesswhat` downloads the games
    max_games: TenOrMore | None = None
    scenes: TenOrMore = 3000  # how many pictures the source `demo` generates
    games_per_picture: Count = 6
    seed: Whole = 0
    min_word_count: Count = 3  # rarer words are left out of the vocabulary
    label: Text | None = optional(None)  # what the report calls the data
    colours: bool = optional(False)  # whether the scripted players ask about colours
    ordinals: bool = optional(False)  # whether they ask "the second from the left?"
    # Whether the Oracle also learns from scripted questions about things that are not in the picture.
    absent_questions: bool = optional(False)


@dataclass(frozen=True)
class ArchiveSettings:
    """One zip file of COCO's photos, with the size and the hash that its download must have."""

    url: Mirrors
    bytes: Count
    sha256: Sha256


@dataclass(frozen=True)
class DownloadSettings:
    """`download`: the addresses of the human games and of their photos."""

    folder: Text
    games_url: Mirrors
    photos_url: Mirrors
    train2014: ArchiveSettings
    val2014: ArchiveSettings


@dataclass(frozen=True)
class FeatureSettings:
    """`features`: how a picture becomes the image features that QGen sees."""

    backbone: Text = "vgg16"  # or the name of a timm model, `detections`, or `none` to play blind
    weights: Text | None = None  # a file of weights for the backbone, to use instead of downloading them
    layer: Literal["fc8", "fc7"] = "fc8"  # the layer of VGG-16 whose output is taken
    fit: Literal["crop", "squash"] = "crop"  # how a picture is made square
    normalize: bool = False  # whether the features are scaled to length 1
    half: bool = True  # whether a GPU computes in half precision
    batch_size: Count = 32
    objects: bool = optional(False)  # whether the Oracle and the Guesser get features of each object's crop
    detector: HubName = optional(DETECTOR)

    @property
    def has_network(self) -> bool:
        """Whether the backbone is an image network such as VGG-16."""
        return self.backbone not in ("none", DETECTIONS)


# The three models and their supervised pretraining

_SMALL_HIDDEN_SIZE = 128


@dataclass(frozen=True)
class PretrainSettings:
    """The keys that the sections `oracle`, `guesser` and `qgen` have in common."""

    word_size: Count = 300  # the size of the word embedding
    hidden_size: Count = 512
    dropout: Dropout = 0.5
    lr: Positive = 1e-4
    lr_decay: Decay = 1.0  # multiplies the learning rate after each epoch
    lr_min: Amount = 0.0  # the decay stops here
    batch_size: Count = 64
    epochs: Count = 30
    patience: Count = 5  # training stops after this many epochs with no better validation score
    seed: Whole = 0

    @property
    def threads(self) -> int | None:
        """The number of CPU threads to train with, or None for all.

        A small model gets one, because more threads would mostly wait for each other.
        """
        return 1 if self.hidden_size <= _SMALL_HIDDEN_SIZE else None


@dataclass(frozen=True)
class OracleSettings(PretrainSettings, Pluggable):
    """`oracle`: the model that knows the target, and answers the questions."""

    object_size: Count = 512  # the size of the embeddings of an object's box and category
    mlp_size: Count = 1536
    model: Literal["mlp", "released"] | Plugin = optional("mlp")  # `released` follows the authors' code


@dataclass(frozen=True)
class GuesserSettings(PretrainSettings, Pluggable):
    """`guesser`: the model that reads the dialogue, and picks an object."""

    object_size: Count = 256
    hops: Count = 2  # rounds of attention over the dialogue
    model: Literal["memory", "released", "lstm", "belief"] | Plugin = optional("memory")

    def of_kind(self, model: Literal["belief"] | None) -> "GuesserSettings":
        """Return these settings with `model` replaced by a method's `guesser`. None changes nothing.

        The `belief` Guesser is not from the paper. It updates a distribution over the objects at each answer.
        """
        return replace(self, model=model, arguments={}) if model else self


@dataclass(frozen=True)
class QGenSettings(PretrainSettings, Pluggable):
    """`qgen`: the question generator, which is the policy that RL trains."""

    lr: Positive = 1e-3
    decoder: Literal["left-to-right", "right-to-left", "bidirectional"] = "left-to-right"
    second_pass: Whole = optional(0)  # further epochs for the bidirectional decoder
    model: Literal["seq2seq", "released", "lstm"] | Plugin = optional("seq2seq")
    batch_unit: Literal["games", "questions"] = optional("games")  # what `batch_size` counts
    reduction: Literal["mean", "sum"] = optional("mean")  # how the words' losses are combined
    clamp: Positive | None = optional(None)  # the limit on each element of the gradient

    @property
    def is_seq2seq(self) -> bool:
        return self.model in ("seq2seq", "released")

    @property
    def can_be_captured(self) -> bool:
        """Whether an RL step of this kind of QGen can be replayed as a CUDA graph."""
        return self.is_seq2seq and self.decoder != "bidirectional"


# The game and RL


@dataclass(frozen=True)
class DecodingSettings:
    """Rules that an agent follows in validation and test, but not in training. Not from the paper."""

    no_repeats: bool = optional(False)  # no-repeat decoding: QGen never asks a question twice
    stop_at: Chance | None = optional(None)  # stop once the Guesser gives an object this probability

    def combined_with(self, more: "DecodingSettings | None") -> "DecodingSettings":
        """Return these rules with `more` added. Where both have a `stop_at`, that of `more` is used."""
        more = more or DecodingSettings()
        return DecodingSettings(
            no_repeats=self.no_repeats or more.no_repeats, stop_at=more.stop_at or self.stop_at
        )


@dataclass(frozen=True)
class GameSettings:
    """`game`: the rules of self-play, in RL and in evaluation."""

    max_questions: Count = 8
    max_words: Count = 12  # in one question
    decoding: DecodingSettings = optional(DecodingSettings())
    oracle_noise: Share = optional(0.0)  # the share of Yes and No answers that are flipped


@dataclass(frozen=True)
class RLSettings:
    """`rl`: the settings of RL that all methods share."""

    epochs: Count = 80
    batch_size: Count = 64  # games for each update
    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: Amount = 1e-3  # QGen's learning rate
    guesser_lr: Amount = 1e-4
    reduction: Literal["sum", "mean"] = "sum"  # how the gradients of a batch's games are combined
    clamp: Positive | None = 5.0  # the limit on each element of the gradient
    tempering: bool = True  # False draws every word at temperature 1, as the authors' code does
    guess: Literal["sample", "argmax"] = "sample"  # how the Guesser picks an object in training
    reset_baseline: bool = False  # whether the running mean of success starts afresh in each epoch
    cuda_graph: Literal["auto", True, False] = "auto"  # whether a GPU replays each step as a CUDA graph
    threads: Count | None = None  # CPU threads for each run; None for all
    backend: Literal["auto", "plain"] = optional("auto")  # `plain` turns off the fast engine of game/fast/
    lagged_baseline: bool = optional(False)  # whether the running mean leaves the present batch out
    clamp_guesser: bool = optional(True)  # whether `clamp` applies to the Guesser's gradient too
    # The epochs from one validation and checkpoint to the next. None means 1. The last epoch always has both.
    validate_every: Count | None = optional(None)


@dataclass(frozen=True)
class OptimizerSettings:
    """The keys of `rl` that a method can override. None keeps the shared value."""

    optimizer: Literal["sgd", "adam"] | None = optional(None)
    lr: Amount | None = optional(None)
    guesser_lr: Amount | None = optional(None)
    batch_size: Count | None = optional(None)
    epochs: Count | None = optional(None)


# The methods


@dataclass(frozen=True)
class PPOSettings:
    """The keys that an entry with `learner: ppo` can have beside the others."""

    passes: Count = 4  # updates of QGen on each batch
    clip: Chance = 0.2  # how far from 1 a word's probability ratio may go before its gradient is cut off
    critic_lr: Positive = 1e-3  # the learning rate of the critic, which has an Adam of its own


@dataclass(frozen=True)
class FineTuneSettings:
    """An entry's `fine_tune`: how QGen learns from the dialogues that `start_from` names, before RL."""

    epochs: Count = optional(4)  # passes over the dialogues
    lr: Positive | None = optional(None)  # None for `qgen.lr`
    games: Count | None = optional(None)  # at most this many dialogues; None for one for each training game
    recorded: Amount = optional(0.1)  # how many recorded games are mixed in for each dialogue


@dataclass(frozen=True, kw_only=True)
class BaseMethodSettings(Pluggable):
    """The keys that every method can have. Each subclass adds a schedule of temperatures."""

    freeze: Literal["qgen", "guesser"] | None = optional(None)  # the player that stays as pretrained
    guesser: Literal["belief"] | None = optional(None)  # overrides `guesser.model`
    decoding: DecodingSettings | None = optional(None)  # added to `game.decoding`
    rl: OptimizerSettings | None = optional(None)
    plays: Count = optional(1)  # how often each game is played at each temperature
    # The algorithm that updates the weights. None is the paper's policy gradient.
    learner: Literal["ppo"] | Plugin | None = shared_with_plugins()
    # The dialogues that QGen is fine-tuned on before RL: an entry of `questioners`, or a file of games.
    start_from: Text | None = shared_with_plugins()
    fine_tune: FineTuneSettings | None = shared_with_plugins()
    # What is subtracted from the reward. `running` is a running mean, the next two compare the plays of the
    # same game with each other, and `critic` is PPO's learned prediction.
    baseline: Literal["running", "leave-one-out", "group", "critic"] = optional("running")
    entropy_bonus: Amount = optional(0.0)
    kl: Amount = optional(0.0)  # the weight of the KL divergence from the pretrained QGen
    # Two ways to correct the bias that comes from drawing words from a tempered q, and not from the policy p.
    importance_weight: bool = optional(False)  # multiply each word's term by p / q
    tempered_gradient: bool = optional(False)  # use log q instead of log p
    loss: Plugin | None = optional(None)  # the user's own loss function for QGen
    reseed: Whole = optional(0)  # another number gives another run from the same pretrained models
    guesser_steps: Count = optional(1)  # updates of the Guesser on each batch
    reward: RewardPlugin | None = optional(None)  # the user's own reward, instead of success
    question_cost: Amount = optional(0.0)  # taken off the reward for each question
    information_gain: Amount = optional(0.0)  # the weight of a reward for informative questions
    oracle_noise: Share | None = optional(None)  # overrides `game.oracle_noise` in training
    # A control is a method that exists to be compared with another method, whose name it gives here. Only
    # the report reads this key, so training does not depend on it.
    control_for: MethodName | None = optional(None)
    description: Text | None = shared_with_plugins(is_hashed=False)  # printed by the report

    @classmethod
    def built_in_arguments(cls, mapping: dict[str, Any]) -> type | None:
        return PPOSettings if mapping.get("learner") == "ppo" else None

    @classmethod
    def implied_by(cls, mapping: dict[str, Any]) -> dict[str, Any]:
        """Return the defaults that follow from an entry's other keys."""
        return {"baseline": "critic"} if mapping.get("learner") == "ppo" else {}

    @property
    def ppo(self) -> PPOSettings:
        """The keys of `learner: ppo`. They stand among `arguments`, so that a plug-in can take them too."""
        names = [setting.name for setting in fields(PPOSettings)]
        return PPOSettings(**{name: self.arguments[name] for name in names if name in self.arguments})

    @property
    def fine_tuning(self) -> FineTuneSettings:
        return self.fine_tune or FineTuneSettings()

    @property
    def by_key(self) -> dict[str, Any]:
        """The settings that decide how this method trains, by their keys in params.yaml, such as `rl.lr`.

        The defaults of PPO and of fine-tuning are filled in. A nested key that is not set is left out.
        """
        values = asdict(self)
        for key in ("arguments", "control_for", "description"):
            del values[key]
        if self.start_from:
            values["fine_tune"] = asdict(self.fine_tuning)
        settings = {"schedule": values["schedule"]} | self.arguments
        for key, value in values.items():
            if not isinstance(value, dict):
                settings.setdefault(key, value)
                if key == "learner" and value == "ppo":
                    settings |= asdict(self.ppo)
                continue
            for inner_key, inner_value in value.items():
                # None and False mean "not set". A test of truth would also drop a learning rate of 0.
                if inner_value is not None and inner_value is not False:
                    settings[f"{key}.{inner_key}"] = inner_value
        return settings

    @property
    def has_reward(self) -> bool:
        """Whether QGen learns from another reward than success."""
        return bool(self.reward or self.question_cost or self.information_gain)

    @property
    def has_additions(self) -> bool:
        """Whether the method adds an idea to the paper's update, such as an entropy bonus.

        Any key of this class counts if it differs from its default, except for the keys that only repeat or
        adjust the paper's update, such as another learning rate or a frozen player.
        """
        exempt = ("freeze", "rl", "reseed", "guesser_steps", "control_for", "description", "arguments")
        additions = [setting for setting in fields(BaseMethodSettings) if setting.name not in exempt]
        return any(getattr(self, setting.name) != setting.default for setting in additions)

    @property
    def is_beyond_paper(self) -> bool:
        return bool(self.plugins) or self.has_additions

    @property
    def can_be_captured(self) -> bool:
        """Whether an RL step can be replayed as a CUDA graph, which runs no Python and has fixed shapes."""
        return not (self.plugins or self.kl or self.learner)


@dataclass(frozen=True)
class SingleSettings(BaseMethodSettings):
    """Single-TPG draws every word at the temperature `tau`. With a temperature of 1, it is REINFORCE."""

    schedule: Literal["single"] = "single"
    tau: Amount = 1.5


@dataclass(frozen=True)
class ParallelSettings(BaseMethodSettings):
    """Parallel-TPG plays each game once at each temperature of `taus`."""

    schedule: Literal["parallel"] = "parallel"
    taus: list[Amount] = field(default_factory=lambda: [1.0, 1.5])


@dataclass(frozen=True)
class DynamicSettings(BaseMethodSettings):
    """Dynamic-TPG chooses a temperature for each word, from the tf-idf of the likeliest word.

    The temperature goes from `tau_min`, at `tfidf_min` and below, to `tau_max`, at `tfidf_max` and above.
    """

    schedule: Literal["dynamic"] = "dynamic"
    tau_min: Amount = 0.5
    tau_max: Amount = 1.5
    tfidf_min: Amount = 0.0
    tfidf_max: Amount = 8.0


@dataclass(frozen=True)
class PluginSettings(BaseMethodSettings):
    """A method whose schedule of temperatures is a plug-in."""

    schedule: Plugin


# The value of `schedule` tells the parser which of these to build. The class for plug-ins must come last.
MethodSettings = SingleSettings | ParallelSettings | DynamicSettings | PluginSettings

PAPER_METHODS: dict[str, MethodSettings] = {
    "reinforce": SingleSettings(tau=1.0),
    "single": SingleSettings(),
    "parallel": ParallelSettings(),
    "dynamic": DynamicSettings(),
}


def temperatures(method: MethodSettings) -> list[float]:
    """Return one temperature for each play that the method's schedule makes of a game.

    Dynamic-TPG varies the temperature within its one play, so its highest is given. A plug-in's temperatures
    are not known, so its list is empty.
    """
    if isinstance(method, SingleSettings):
        return [method.tau]
    if isinstance(method, ParallelSettings):
        return method.taus
    if isinstance(method, DynamicSettings):
        return [method.tau_max]
    return []


def is_untempered(method: MethodSettings) -> bool:
    """Return whether the method draws every word at temperature 1. A plug-in is not assumed to."""
    if isinstance(method, DynamicSettings):
        return method.tau_min == method.tau_max == 1
    return set(temperatures(method)) == {1}


def baseline_errors(method: BaseMethodSettings, schedule_plays: int) -> Iterator[str]:
    """Yield an error if the baseline needs several plays of a game, and the method plays it only once.

    `schedule_plays` is the number of the schedule's temperatures. Each is played `method.plays` times.
    """
    if method.baseline in ("leave-one-out", "group") and method.plays * schedule_plays < 2:
        yield f"baseline: {method.baseline} compares the plays of one game; set plays to 2 or more"


def rl_settings_of(method: MethodSettings, rl: RLSettings) -> RLSettings:
    """Return the shared settings `rl`, with the values that this method overrides."""
    method_values = asdict(method.rl or OptimizerSettings())
    overrides = {name: value for name, value in method_values.items() if value is not None}
    return replace(rl, **overrides)


def rules_of(method: MethodSettings, game: GameSettings) -> GameSettings:
    """Return `game` with this method's rules of decoding added."""
    return replace(game, decoding=game.decoding.combined_with(method.decoding))


def learning_rate_to_tune(method: MethodSettings, rl: RLSettings) -> Literal["lr", "guesser_lr"] | None:
    """Return the key of the learning rate that tuning chooses for this method, or None if it trains nothing.

    That is QGen's learning rate, or the Guesser's if QGen is frozen. A player is frozen by `freeze` or by a
    learning rate of 0.
    """
    resolved = rl_settings_of(method, rl)
    if method.freeze != "qgen" and resolved.lr > 0:
        return "lr"
    if method.freeze != "guesser" and resolved.guesser_lr > 0:
        return "guesser_lr"
    return None


def shifted_seed(seed: int, times: int) -> int:
    """Return the seed moved on by `times` steps, which gives a different seed for each value of `times`.

    The step is a large prime, so that the shifted seeds are far from the small numbers that people choose.
    """
    return (seed + 1_000_003 * times) % 2**32


@dataclass(frozen=True)
class QuestionerSettings(Pluggable):
    """An entry of `questioners`: a player that asks without RL.

    The built-in one is the planner, which asks the question with the highest expected information gain.
    """

    ask: Literal["planner"] | Plugin
    batch_size: Count = optional(64)  # games that it is given at a time
    # Whether it is told which objects the detector finds. For None, see `Params.is_given_detections`.
    detections: bool | None = optional(None)
    decoding: DecodingSettings | None = shared_with_plugins()  # only its `stop_at` applies to a questioner
    # Whether it plays the test games again with the second Oracle. For None, see `meets_other_oracle`.
    other_oracle: bool | None = shared_with_plugins()
    description: Text | None = shared_with_plugins(is_hashed=False)  # printed by the report

    @property
    def meets_other_oracle(self) -> bool:
        """Whether it is scored with the second Oracle too. A user's function may cost money to call."""
        return self.is_planner if self.other_oracle is None else self.other_oracle

    @property
    def is_planner(self) -> bool:
        return self.ask == "planner"


# Evaluation, tuning and the report


@dataclass(frozen=True)
class EvaluateSettings:
    """`evaluate`: how the trained agents play the games that are reported."""

    beam: Count = 1  # the width of the beam search; 1 is greedy
    min_words: Count = 1  # in a question, not counting the closing `?`
    length_penalty: Amount = 1.0  # the search ranks questions by log p / length ** length_penalty
    max_questions: Count | None = optional(None)  # overrides `game.max_questions`
    oracle_noise: list[Share] | None = optional(None)  # further levels of noise to score at
    games: Count | None = optional(None)  # how many games of each split are played; None for all

    def further_noise(self, game: GameSettings) -> list[float]:
        """Return the levels of Oracle noise to score at, apart from the level of the game itself."""
        return sorted(set(self.oracle_noise or ()) - {game.oracle_noise})

    def applied_to(self, game: GameSettings) -> GameSettings:
        """Return the rules of the game as they are in evaluation."""
        return replace(game, max_questions=self.max_questions or game.max_questions)


@dataclass(frozen=True)
class ComparisonSettings:
    """An item of `report.comparisons`: the question whether `method` beats `against`."""

    method: Text
    against: Text = optional("reinforce")
    gain: PercentagePoints | None = optional(None)  # the gain in success that is claimed
    primary: bool = optional(False)  # the primary comparisons are Bonferroni-corrected as one family
    measure: Literal["success", "questions"] = optional("success")  # to win more games, or to ask less
    # For the measure `questions`: the non-inferiority margin, or how much success the method may lose.
    within: PercentagePoints | None = optional(None)


@dataclass(frozen=True)
class TuneSettings:
    """`tune`: the grid of values that `guesswhat tune` tries. Each point of the grid is a *trial*."""

    seeds: list[Whole]
    lr: list[Positive]
    tau: list[HighTemperature]
    entropy_bonus: list[Positive]
    # By entry: another key to search together with the learning rate, as in {ppo: {clip: [0.1, 0.2, 0.3]}}.
    search: dict[str, dict[str, list[Number]]] | None = optional(None)
    epochs: Count | None = optional(None)  # a limit on a trial's epochs; None trains it as long as its entry


@dataclass(frozen=True)
class Tuned:
    """What `guesswhat tune` records about a method, under `report.tuned`."""

    trials: Count
    seeds: list[Whole]
    at_edge: bool  # whether the best trial lay on the grid's edge
    # The report uses these two hashes to tell whether the tuning is outdated.
    settings: Text  # a hash of the tuned values, and of all the other settings of the method's training
    inputs: Text | None = optional(None)  # a hash of the code, the plug-ins and the user's data
    epochs: Count | None = optional(None)  # of each trial, if the trials were shorter than the method's runs


@dataclass(frozen=True)
class ReportSettings:
    """`report`: what the report shows and judges."""

    samples: Count = 9  # how many test games to show
    seed: Whole = 0
    recorded: bool = optional(True)  # whether to show the dataset's own dialogue beside those of the agents
    publish: bool = optional(False)  # whether the user's pictures may go into the pages that git tracks
    comparisons: list[ComparisonSettings] | None = optional(None)
    methods: list[Text] | None = optional(None)  # the rows to show, in order; None for all
    labels: dict[str, Text] | None = optional(None)  # the name to show for a method
    games: list[int] | None = optional(None)  # the ids of the test games to show, instead of a random choice
    tuned: dict[str, Tuned] | None = optional(None)

    def is_private(self, source: str) -> bool:
        """Return whether the pictures and the recorded dialogues of this data source stay out of git."""
        return source != "demo" and not self.publish


# Where the jobs run

# Most people mean true or false by these words. But params.yaml is YAML 1.2, in which `yes` and `off` are
# strings, and any string would count as true. This table gives the meaning that was intended.
SWITCH_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


@dataclass(frozen=True)
class LaunchSettings:
    """`launch`: where the jobs run. All the keys after `jobs` are for Slurm."""

    executor: Literal["local", "slurm"] = optional("local")
    jobs: Count | None = optional(None)  # at most this many run at once
    partition: Text | None = optional(None)
    account: Text | None = optional(None)
    time: Minutes = optional(240)
    memory: Memory | None = optional("16G")
    cpus: Count | None = optional(None)
    gpus: Literal[0, 1] | None = optional(None)
    options: dict[str, SbatchValue] | None = optional(None)  # any other options of sbatch

    @property
    def flags(self) -> dict[str, object]:
        """`options` with the names spelt as sbatch wants them, and without those that are false or null.

        A value of True stands for a flag that takes no value, such as `--exclusive`.
        """
        flags: dict[str, object] = {}
        for written, value in (self.options or {}).items():
            name = str(written).lstrip("-").replace("_", "-")
            if name == "kill-on-invalid-dep":  # the one option of sbatch whose value is the word yes or no
                flags[name] = "yes" if value is True else value
            else:
                flags[name] = SWITCH_WORDS.get(str(value).lower(), value)
        return {name: value for name, value in flags.items() if value is not None and value is not False}
