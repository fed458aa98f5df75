"""Everything that touches pixels.

pictures.py finds a picture's file, and decoding.py turns its bytes into an RGB image. backbones.py and
detector.py load the pretrained networks, and extraction.py runs them on all the pictures of a project.
"""
