"""Wires the parts together into processes."""
