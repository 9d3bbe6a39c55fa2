"""The training loop, cross-validation, calibration and fine-tuning."""
