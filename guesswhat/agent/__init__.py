"""Trained agents and projects, as a user's program meets them.

project.py       loads a project's games, image features and models, and checks that they are up to date
agent.py         `Agent`, which `guesswhat.load_agent` returns. conversation.py has one game with it
players.py       loads and saves an agent's three players. runs.py makes an agent of any run
export.py        writes `data/agent`, the folder that can be used without its project
inputs.py        checks the pictures and boxes that a user passes. sight.py computes their features
scoring.py       `guesswhat.score`, which sets up a team for the scorer of evaluation/scoring.py
environment.py   `guesswhat.make_env`, the game for Gymnasium. parallel_games.py takes its turns
pictures.py      opens a project's pictures for those two
"""
