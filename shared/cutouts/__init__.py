"""RGBA cut-outs of objects: their record, their review, and the sources that they are extracted from."""
