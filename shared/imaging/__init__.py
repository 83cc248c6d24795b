"""Image file I/O, colour management and sensor noise."""
