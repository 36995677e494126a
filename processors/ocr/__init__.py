"""Reads the print in a page image."""
