"""Synthesizes labelled datasets by pasting cut-outs onto backgrounds."""
