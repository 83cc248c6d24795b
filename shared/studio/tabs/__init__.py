"""The tabs of the studio, one per module."""
