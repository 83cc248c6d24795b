"""The twin of a bin-picking cell."""
