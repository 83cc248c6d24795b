"""Errors that a user can act on. The command line prints them as one message."""


class InhandError(Exception):
    """Base of every expected failure. The message names the cause and the remedy."""


class InputError(InhandError):
    """A file, folder or setting cannot be used."""


class PlanningError(InhandError):
    """No safe pose or path exists for what was asked."""


class CellError(InhandError):
    """A device stopped, or the cell is not in the state that was expected."""
