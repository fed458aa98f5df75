"""Data that this project makes up itself.

scenes.py draws the demo's pictures. scripted.py writes games on any picture with boxes, where no people have
played, and colours.py tells it the colours of the objects.
"""
