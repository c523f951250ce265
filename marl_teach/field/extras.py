"""`field.require`, with which a lesson asks for its extra."""

from marl_teach.runtime.extras import require as require
