"""Read models in PostgreSQL, all rebuilt from the log."""
