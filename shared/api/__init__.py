"""The functions and results of the public API. Each function runs the command of the same job, with typed arguments."""
