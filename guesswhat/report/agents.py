"""Say in a sentence or two what each agent of Table 1 is.

Each description starts with a verb, so that it forms a sentence after the agent's title: "REINFORCE" and
"draws each word from QGen's own distribution". QGen is the model that asks the questions, and the Guesser
picks an object. The report's first page and its paragraph on the methods both use these descriptions.
"""

from guesswhat.config.settings import SUPERVISED, DynamicSettings, MethodSettings, temperatures
from guesswhat.config.titles import title
from guesswhat.evaluation.controls import Control
from guesswhat.report.marks import changes
from guesswhat.report.sentences import counted, join_with_and
from guesswhat.report.study import Study


def descriptions(study: Study) -> dict[str, str]:
    """Return the description of each agent that the report shows, by the agent's title."""
    return {study.title(name): describe(study, name) for name in study.shown_runs}


def describe(study: Study, name: str) -> str:
    """Describe an agent by its role in the study and by how it learns. The user's own words come last."""
    if name == SUPERVISED:
        return "is the agent before RL, which has only imitated the dataset's games. RL starts from it."
    entry = (study.methods | study.questioners)[name]
    description = _questioner(study, name) if name in study.questioners else _method(study, name)
    if not entry.description:
        return description
    users_words = " ".join(entry.description.split())
    full_stop = "" if users_words.endswith((".", "!", "?")) else "."
    return f"{description} {users_words}{full_stop}"


def _questioner(study: Study, name: str) -> str:
    """Describe an entry of `questioners` in params.yaml: a planner, or the user's own way of asking."""
    questioner = study.questioners[name]
    if questioner.is_planner:
        sentences = [
            "uses no RL. It asks the question whose answer it expects to tell it most, and guesses with a "
            "learned model of the Oracle's answers."
        ]
    else:
        sentences = [
            f"uses no RL. It is a plug-in with the settings {changes(study, name)}, and the supervised "
            "Guesser guesses for it."
        ]
    if name in study.given_detections:
        sentences.append("It is given the objects that a detector finds in the picture.")
    if questioner.decoding and questioner.decoding.stop_at:
        sentences.append(f"It stops asking once it is {100 * questioner.decoding.stop_at:g}% sure.")
    return " ".join(sentences)


def _method(study: Study, name: str) -> str:
    if name in study.reruns:
        return (
            f"is {study.title('reinforce')} again, from the same pretraining but with other random numbers."
        )
    for control in study.controls:
        if control.name == name and name not in study.paper_methods:
            return _control(study, control)
    return _training(study, name)


def _control(study: Study, control: Control) -> str:
    """Describe a control: a method that is run to rule out another cause of some other method's gain."""
    role = f"is a control for {study.title(control.method)}."
    if control.is_guesser_alone:
        return f"{role} Its QGen is frozen, and only its Guesser learns."
    if control.is_reinforce_with_as_many_games:
        return f"{role} It is {study.title('reinforce')} with as many games in training."
    return f"{role} It {_training(study, control.name)}"


def _training(study: Study, name: str) -> str:
    """Say how a method draws its words in training, and what it adds to the paper's update."""
    method = study.methods[name]
    if not temperatures(method):  # the temperatures are chosen by a plug-in, which is the user's own code
        return f"is a plug-in with the settings {changes(study, name)}."
    sentences = [_tempering(method, study.tempering)]
    if method.learner:
        algorithm = "PPO" if method.learner == "ppo" else f"the plug-in {method.learner}"
        sentences.append(f"It learns by {algorithm}, instead of the paper's update.")
    additions = _additions(method)
    if additions:
        sentences.append(f"It also uses {join_with_and(additions)}.")
    if method.guesser:
        sentences.append("It has another kind of Guesser, which is told the true target in training.")
    if method.decoding and method.decoding.no_repeats:
        sentences.append("When it is tested, it may not repeat a question.")
    if method.decoding and method.decoding.stop_at:
        sentences.append(f"It stops asking once its Guesser is {100 * method.decoding.stop_at:g}% sure.")
    if method.start_from:
        source = study.title(method.start_from)
        sentences.append(f"Before RL, its QGen is fine-tuned on the dialogues of {source}.")
    return " ".join(sentences)


def _tempering(method: MethodSettings, is_tempering_on: bool) -> str:
    """Say at which temperatures the method draws its words."""
    # There is one temperature for each play of a game. Dynamic-TPG, which varies it, lists its highest.
    taus = [f"{tau:g}" if is_tempering_on else "1" for tau in temperatures(method)]
    is_untempered = set(taus) == {"1"}
    if isinstance(method, DynamicSettings) and is_tempering_on:
        return (
            f"trains with a temperature that changes from word to word. It is {method.tau_min:g} where "
            f"the likeliest next word is one that QGen has rarely said so far, and rises to {taus[0]} "
            "where QGen has often said that word."
        )
    if len(taus) > 1:
        how = "with no tempering" if is_untempered else f"at the temperatures {join_with_and(taus)}"
        return f"plays each training game {len(taus)} times, {how}."
    if is_untempered:
        return "trains on words that are drawn from QGen's own distribution, with no tempering."
    return f"trains on words that are drawn at the temperature {taus[0]}."


def _additions(method: MethodSettings) -> list[str]:
    """Return a phrase for each further setting by which the method departs from the paper's update."""
    phrases = []
    if method.plays > 1:
        phrases.append(f"{method.plays} plays of each game at each temperature")
    if method.entropy_bonus:
        phrases.append(f"an entropy bonus of weight {method.entropy_bonus:g}")
    if method.kl:
        phrases.append(f"a penalty of weight {method.kl:g} on the KL divergence from the pretrained QGen")
    if method.importance_weight:
        phrases.append("importance weights that correct the gradient for the temperature")
    if method.tempered_gradient:
        phrases.append("the exact gradient, where the paper's gradient ignores the temperature")
    if method.freeze:
        phrases.append(f"a frozen {title(method.freeze)}")
    if method.guesser_steps > 1:
        phrases.append(f"{counted(method.guesser_steps, 'update')} of the Guesser for each batch")
    if method.reseed:
        phrases.append("other random numbers")
    if method.loss:
        phrases.append(f"the loss {method.loss}")
    if method.reward:
        phrases.append(f"the reward {method.reward}")
    if method.question_cost:
        phrases.append(f"a cost of {method.question_cost:g} for each question")
    if method.information_gain:
        phrases.append(f"a reward of weight {method.information_gain:g} for information gain")
    if method.oracle_noise is not None:
        phrases.append(f"an Oracle that flips {100 * method.oracle_noise:g}% of its answers in training")
    if method.baseline != "running":
        phrases.append(f"the {method.baseline} baseline")
    return phrases
