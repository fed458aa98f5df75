"""Data that this project makes up itself.

scenes.py draws the demo's pictures. scripted.py holds the *scripted players*: rules that write games for any
picture with boxes, where no people have played. colours.py names each object's colour for those rules.
"""
