"""Masks from fluorescent paint, which is visible only in the UV frame of a pair."""
