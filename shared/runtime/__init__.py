"""Infrastructure for every stage: settings, the stage cache, output directories, RNG, progress, models and Ray."""
