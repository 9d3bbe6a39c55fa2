"""Model specifications: settings, fields, heads, input preparation and network."""
