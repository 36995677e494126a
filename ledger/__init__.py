"""Custody: the encrypted vault, disposal, erasure and the checks on them."""
