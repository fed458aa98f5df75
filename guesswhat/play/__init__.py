"""`guesswhat play`: a person plays with a trained agent, in a browser or in a terminal.

arena.py      what there is to play with: an agent, and pictures
project.py    the same for a trained project, which adds its test pictures and all its runs
photos.py     the user's own photos, and the objects detected in them
modes.py      the rules of the three modes: be the Oracle, watch, or be the questioner
saved.py      the file that finished games are saved to
terminal.py   the modes as prompts
server.py     the modes as a web server, with messages.py for its requests and memory.py for its state
static/       the page; start at play.js
"""
