"""The supported mesh file types and their size limits. This module imports no heavy library."""

MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb", ".gltf", ".dae", ".3mf", ".step", ".stp")
MAX_FILE_BYTES = 100_000_000
MAX_TRIANGLES = 5_000_000
MAX_PIECES = 20_000
