"""The twin of a cell with tubes and a rack, under a structured-light scanner."""
