"""Datasets of tubes: geometric pasting, which places, lights and shades objects physically, and the observed set."""
