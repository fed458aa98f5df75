"""`guesswhat play`: a person plays with a trained agent, in a browser or in a terminal.

arena.py      `Arena`, which supplies the agents and the pictures to play with
project.py    the arena of a trained project, which adds its test pictures and all its trained agents
photos.py     the user's own photos, and the objects detected in them
modes.py      the rules of the three modes: be the Oracle, watch, or be the questioner
examples.py   the example questions that a person is shown before questioning the Oracle
saved.py      the file that finished games are saved to
terminal.py   the modes as prompts in a terminal
server.py     the modes as a web server
messages.py   the types of the server's requests
memory.py     the games and uploads that the server keeps between requests
static/       the web page, whose script starts in play.js
"""
