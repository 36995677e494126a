"""The web console: static files that call the public API with the user's token."""
