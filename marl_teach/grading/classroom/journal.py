"""A released address of `marl_teach.classroom.journal`, which reads a stored format."""

from marl_teach.classroom.journal import Journal

__all__ = ["Journal"]
