"""The tubes application: everything that knows a tube, a cap or a rack."""
