"""Running checks, wording their feedback and keeping progress.

To write an exercise you need two names, `exercise` and `Mistake`; see `exercise.py`.

To see what `mt.check` does, start with `checking.py`. It finds the exercise in the `catalog`, and
`judging` runs its check, with `stubs` and `borrowing` to notice an answer that is no answer. The
`result` is shown, and kept in the `progress_file`. `marl_teach.classroom` does that for a class.
"""

from marl_teach.grading.exercise import Mistake, exercise

__all__ = ["Mistake", "exercise"]
