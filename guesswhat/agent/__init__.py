"""The Python interface to trained agents, and to the project folders in which they were trained.

project.py         loads a project's games, image features and models, and checks that they are up to date
agent.py           `Agent`, which `guesswhat.load_agent` returns
conversation.py    one game with an agent, a turn at a time
players.py         loads and saves an agent's three players: the Oracle, the questioner and the Guesser
runs.py            loads any run of a project (one method trained with one seed) as an agent
export.py          writes `data/agent`, a folder with one agent that can be used without its project
inputs.py          checks the pictures and boxes that a user passes
sight.py           computes the detections and the image features of a new picture
scoring.py         `guesswhat.score`, which hands a user's players to the scorer of evaluation/scoring.py
text_team.py       gives a user's `ask` function the project's Oracle and a guesser
environment.py     `guesswhat.make_env`, the game as a Gymnasium environment
parallel_games.py  takes the turns of that environment's games
pictures.py        opens a project's picture files
"""
