"""The twin of the invisible-marker booth: a painted object that is moved by hand under a regular and a UV lamp."""
