"""The recipe and the commands of the tubes application."""
