"""The classifier that users load, and material maps of whole frames."""
