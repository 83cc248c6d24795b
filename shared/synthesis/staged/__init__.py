"""Scene augmentation for photographed objects: random poses, lighting, and blending into a background."""
