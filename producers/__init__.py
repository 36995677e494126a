"""Getting documents in: admission, and the client that upstream services import."""
