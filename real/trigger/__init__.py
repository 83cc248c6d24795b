"""The trigger box: a serial device that switches the UV booth's lamps."""
