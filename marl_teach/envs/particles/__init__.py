"""Discs on a plane: spread, tag and reference, one world at a time or in batches."""
