"""Rigid transforms, the camera and lens models, plane fitting, and simple shapes."""
