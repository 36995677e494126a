"""Turning a source into its searchable copy. Nothing here knows of Kafka, keys or paths."""
