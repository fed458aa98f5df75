"""The tasks of a project, in the order to start them in, and what each one waits for and needs."""

from collections.abc import Sequence

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.config.schema import nearest
from stages.common.scores import scorings
from stages.common.tasks import REPLICATE, SCORE, Task

# QGen comes early, since it takes longest. Any other stage is run by the launcher itself.
_FIRST = ("features", "qgen", "guesser", "belief", "oracle", "other_oracle")
_JOBS = (*_FIRST, "rl", SCORE)


def is_job(task: Task, params: Params) -> bool:
    return task.seed in params.further_replicates if task.stage == REPLICATE else task.stage in _JOBS


def make_plan(params: Params, upstream: dict[str, set[str]]) -> dict[Task, set[Task]]:
    """`upstream` is DVC's graph. The runs go seed by seed, so that a machine's drift hits all methods."""
    jobs = [*map(Task, _FIRST)]
    for seed in params.seeds:
        jobs += [Task(REPLICATE, seed=seed), *(Task("rl", method, seed) for method in params.methods)]
    tasks = {task.name: task for task in jobs if task.name in upstream}
    tasks |= {name: Task(name) for name in upstream if name not in tasks}
    plan = {task: {tasks[name] for name in upstream[task.name]} for task in tasks.values()}
    for run in (task for task in jobs if task.stage == "rl"):
        plan[run].add(Task("other_oracle"))  # so that it can be scored in the job that trained it
    pretraining = {task for task in plan[Task("evaluate")] if task.stage not in ("rl", REPLICATE)}
    for scoring in scorings(params):
        own = {scoring._replace(stage="rl"), Task(REPLICATE, seed=scoring.seed)}
        plan[scoring] = pretraining | (own & plan.keys())
        plan[Task("evaluate")].add(scoring)
    plan[Task("agent")].add(Task("evaluate"))  # it then finds its score, and needs no GPU
    return plan


def needed_for(targets: Sequence[str], plan: dict[Task, set[Task]]) -> dict[Task, set[Task]]:
    """Return the part of the plan that leads to these stages. With no target, that is all of it."""
    names = {name for task in plan for name in (task.stage, task.name)}
    for target in targets:
        if target not in names:
            raise GuessWhatError(f"{target!r} is no stage of this project{nearest(target, names)}")
    needed = {task for task in plan if not targets or {task.stage, task.name} & set(targets)}
    while more := {other for task in needed for other in plan[task]} - needed:
        needed |= more
    return {task: upstream for task, upstream in plan.items() if task in needed}


def threads_of(task: Task, params: Params) -> int | None:
    """Return how many CPU threads the task uses. None stands for all."""
    if task.stage == "features":
        return 1 if params.features.backbone == "none" else None
    if task.stage in ("rl", SCORE):
        return params.rl.threads
    if task.stage == REPLICATE:
        return params.qgen.threads and params.guesser.threads and params.oracle.threads
    return {"qgen": params.qgen, "guesser": params.guesser, "belief": params.guesser}.get(
        task.stage, params.oracle
    ).threads


def is_captured(task: Task, params: Params) -> bool:
    """Tell whether the task is a run whose steps a GPU replays as a CUDA graph."""
    is_allowed = params.rl.cuda_graph and params.rl.backend == "auto" and params.qgen.can_be_captured
    return bool(task.stage == "rl" and is_allowed and params.methods[task.method].can_be_captured)
