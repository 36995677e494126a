"""Turning a source into its searchable copy. Nothing here knows of Kafka, keys or paths."""

import logging

# These quote names and values from the document.
for _library in ("pikepdf", "pypdfium2", "img2pdf", "fontTools", "PIL"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
