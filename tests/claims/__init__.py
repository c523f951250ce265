"""What each lesson's text says was seen, asserted on that lesson's own results.

`lesson_NN_topic.py` has a function for each claim, named `claim_` and then what is claimed. They
run in the lesson's kernel, after its last cell. Each parameter is one of the lesson's variables,
except `printed`, which is all the text that its cells showed.

A claim must hold with other seeds too, since another processor's rounding acts like another seed:
try it with `python -m tests.reseed NN`. A function named `figure_...` checks what the text quotes
from the lesson's own seeds, such as "34 wins", and is left out there.

`solutions_NN_topic.py`, where there is one, does the same for the worked solutions.
"""

import inspect
import runpy
import traceback
from pathlib import Path


def file_of(lesson, kind="lesson"):
    return Path(__file__).with_name(f"{kind}_{lesson}.py")


def verify(file, variables, figures=True):
    """Raise an error that lists every claim in the file that does not hold."""
    defined, prefixes = runpy.run_path(file), ("claim_", "figure_") if figures else "claim_"
    claims = {name: each for name, each in defined.items() if name.startswith(prefixes)}
    assert claims, f"{file} has no claims"
    failures = []
    for name, claim in claims.items():
        try:
            claim(*(variables[each] for each in inspect.signature(claim).parameters))
        except Exception:
            failures.append(f"{name}\n{traceback.format_exc()}")
    assert not failures, "\n".join(failures)
