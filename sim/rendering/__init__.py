"""Colour images of meshes, with exact labels. Only `opengl` imports pyrender."""
