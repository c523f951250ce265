"""Running checks, wording their feedback and keeping progress.

To write an exercise you need two names, `exercise` and `Mistake`; see `exercise.py`.
"""

from marl_teach.grading.exercise import Mistake, exercise

__all__ = ["Mistake", "exercise"]
