"""Checked operation of a connected cell: the session, collision-checked motion and slip detection."""
