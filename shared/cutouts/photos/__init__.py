"""Finding and segmenting the part in an ordinary photo, with DINOv2 and SAM."""
