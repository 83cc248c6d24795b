"""Simulated sensors: a structured-light scanner and a stereo colour camera."""
