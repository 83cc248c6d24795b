"""The studio: a local web application for inspecting a run and reviewing its cut-outs."""
