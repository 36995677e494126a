"""The fixed examination of ugly documents, and the scoring of profiles."""
