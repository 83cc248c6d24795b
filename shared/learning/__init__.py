"""Training, prediction, evaluation and export of detectors. Only `ultralytics_backend` imports ultralytics."""
