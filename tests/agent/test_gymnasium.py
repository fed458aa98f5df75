"""The environment under Gymnasium's own tools."""

import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import guesswhat

pytestmark = pytest.mark.slow

QUESTION = "Is it an animal?"


def first_object(games):
    return [0] * len(games)


def actions_for(seen):
    """Game n asks n % 4 questions, and then asks for the guess."""
    return [QUESTION if len(dialogue) < n % 4 else "" for n, dialogue in enumerate(seen["dialogue"])]


@pytest.mark.parametrize("autoreset", [False, np.False_, AutoresetMode.DISABLED, "Disabled"])
def test_without_autoreset_each_game_is_counted_once(warm, autoreset):
    inner = guesswhat.make_env(
        warm.folder, num_envs=16, autoreset=autoreset, guess=lambda games: [1] * len(games)
    )
    env = RecordEpisodeStatistics(inner)
    seen, _ = env.reset(seed=0)
    targets = []
    for _ in range(9):
        seen, _, terminated, _, infos = env.step(actions_for(seen))
        targets += [infos["target"][n] for n in np.flatnonzero(terminated)]
    assert sorted(env.length_queue) == [1] * 4 + [2] * 4 + [3] * 4 + [4] * 4
    assert sum(env.return_queue) == targets.count(1) > 0


def test_a_loop_that_waits_for_all_games_to_end_in_one_step_is_stopped(warm):
    env = guesswhat.make_env(warm.folder, num_envs=2, autoreset=False)
    env.reset(seed=0)
    env.step(["", QUESTION])

    def wait():
        while not env.step(["", ""])[2].all():
            pass

    with pytest.raises(gymnasium.error.ResetNeeded, match="every game has ended"):
        wait()


def layout(infos):
    """Return each array's type, and the masks."""
    if isinstance(infos, dict):
        return {key: value.tolist() if key[0] == "_" else layout(value) for key, value in infos.items()}
    return infos.dtype


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_form_steps_as_gymnasiums_own_does(warm, mode):
    ours = guesswhat.make_env(warm.folder, num_envs=4, autoreset=mode)
    theirs = gymnasium.vector.SyncVectorEnv(
        [lambda: guesswhat.make_env(warm.folder)] * 4, autoreset_mode=mode
    )
    assert ours.metadata["autoreset_mode"] is mode

    def steps(env):
        seen, _ = env.reset(seed=0)
        for _ in range(8):
            seen, _, terminated, _, infos = env.step(actions_for(seen))
            lengths = [len(dialogue) for dialogue in seen["dialogue"]]
            last = [final and len(final["dialogue"]) for final in infos.get("final_obs", ())]
            yield lengths, terminated.tolist(), last, layout(infos)

    assert list(steps(ours)) == list(steps(theirs))


def test_the_target_and_the_guess_are_integers_with_a_mask(warm):
    env = guesswhat.make_env(warm.folder, num_envs=np.int64(2), guess=first_object, replicate=np.int64(0))
    env.reset(seed=np.int64(0))
    infos = env.step(["", QUESTION])[4]
    assert (infos["target"].dtype, infos["guess"].tolist()) == (np.int64, [0, 0])
    assert infos["_target"].tolist() == infos["_guess"].tolist() == [True, False]


def test_it_is_made_by_its_name_and_again_from_its_spec_as_json(warm):
    def game(env):
        env.reset(seed=3)
        env.step(QUESTION)
        seen, *rest = env.step("")
        return seen["dialogue"], seen["picture"].tolist(), rest

    direct = guesswhat.make_env(warm.folder, "valid", picture_size=8)
    with warnings.catch_warnings(action="error", category=UserWarning):
        named = gymnasium.make("GuessWhat-v0", project=str(warm.folder), split="valid", picture_size=8)
        again = [gymnasium.make(EnvSpec.from_json(env.spec.to_json())) for env in (direct, named)]
        assert [game(env) for env in (named, *again)] == [game(direct)] * 3


@pytest.mark.parametrize("modules", ["guesswhat, gymnasium", "gymnasium, guesswhat"])
def test_it_is_registered_whichever_package_is_imported_first(modules):
    code = f"import {modules}; print(gymnasium.spec('GuessWhat-v0').entry_point)"
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True)
    assert done.stdout == "guesswhat:make_env\n", done.stderr


def test_make_vec_gives_the_batched_form(warm):
    made = gymnasium.make_vec("GuessWhat-v0", 3, project=str(warm.folder), autoreset=False)
    direct = guesswhat.make_env(warm.folder, num_envs=3, autoreset=AutoresetMode.DISABLED)
    for env in (made, gymnasium.make_vec(EnvSpec.from_json(direct.spec.to_json()))):
        assert (type(env), env.num_envs, env.metadata) == (type(direct), 3, direct.metadata)


def test_it_runs_in_processes_of_its_own_as_the_manual_says(warm):
    code = f"""
import gymnasium
options = {{"shared_memory": False, "context": "spawn"}}
env = gymnasium.make_vec("guesswhat:GuessWhat-v0", 2, "async", options, project={str(warm.folder)!r})
env.reset(seed=0)
print(env.step(["", "{QUESTION}"])[2].tolist())
env.close()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "[True, False]\n", done.stderr
