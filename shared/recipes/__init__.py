"""The recipes of `inhand run`, the sources of cut-outs, and the typed components that commands are built from."""
