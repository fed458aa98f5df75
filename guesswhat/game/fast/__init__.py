"""The fast back end: a decoder and a cached Oracle for the one game loop, and CUDA graphs."""
