"""The recipe and the command of the bins application."""
