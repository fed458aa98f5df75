"""Speed and memory measurements, and the plain implementations that they are measured against."""
