"""3D scans that other tools saved: reading them, and segmenting the objects on a table or in a hand."""
