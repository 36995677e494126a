"""Scans in, verified searchable PDFs out, with every copy accounted for."""
