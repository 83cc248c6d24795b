"""The tabs of the tubes application."""
