"""Plain data types."""
