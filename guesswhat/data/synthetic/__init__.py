"""Generated scenes, and the scripted players who play games on any scene."""
