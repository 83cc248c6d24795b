"""Cables, hoses and wires. A network gives crossing ones a single mask, which is then separated by tracing."""
