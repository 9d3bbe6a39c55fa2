"""Feature extraction with frozen networks. The stages store the features, and inference computes them on demand."""
