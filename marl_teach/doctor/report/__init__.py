"""Saying what the doctor found."""
