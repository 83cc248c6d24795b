"""The stages that produce cut-outs: one module for each source of images."""
