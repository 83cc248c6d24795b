"""Bin picking: finding the parts in a bin, planning their picks, and clearing it."""
