"""The `DetectorBackend` for ultralytics' models. `adapter` is the entry point, and `upstream` imports the library."""
