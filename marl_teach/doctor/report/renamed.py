"""Names that older tutorials use and today's libraries have dropped, each with its successor."""

import re
import traceback

# A pattern for the error's text, and what to write today.
RENAMED = {
    r"'_was_done_step'": "self._was_dead_step(action)",
    r"'_dones_step_first'": "self._deads_step_first()",
    r"attribute 'dones'": "self.terminations and self.truncations",
    r"attribute 'env_done'": "not env.agents",
    r"'to_parallel(_wrapper)?'": "pettingzoo.utils.aec_to_parallel",
    r"'from_parallel(_wrapper)?'": "pettingzoo.utils.parallel_to_aec",
    r"'BaseParallelWraper'": "BaseParallelWrapper",
    r"name 'agent_selector'": "from pettingzoo.utils import AgentSelector",
    r"'pettingzoo\.mpe|'mpe' from 'pettingzoo'": "import mpe2, which is a package of its own",
    r"'pettingzoo\.magent|'magent' from 'pettingzoo'": "import magent2, a package of its own",
    r"module named 'gym'": "import gymnasium as gym",
    r"'FrameStack'": "gymnasium.wrappers.FrameStackObservation",
    r"'GrayScaleObservation'": "gymnasium.wrappers.GrayscaleObservation",
    r"'AutoResetWrapper'": "gymnasium.wrappers.Autoreset",
    r"Generator' object has no attribute '(randint|random_integers)'": "integers(low, high)",
    r"Generator' object has no attribute '(rand|random_sample)'": "random(shape)",
    r"Generator' object has no attribute 'randn'": "standard_normal(shape)",
    r"Generator' object has no attribute 'seed'": "a new np.random.default_rng(seed)",
    r"'numpy' has no attribute 'bool8'": "np.bool_",
    r"'numpy' has no attribute 'int'": "int, or np.int64",
    r"'numpy' has no attribute 'float'|`np\.float_`": "float, or np.float64",
    r"'numpy' has no attribute 'product'": "np.prod",
    r"`np\.(Inf|Infinity|infty|PINF|NINF)`": "np.inf",
    r"`np\.NaN`": "np.nan",
}


def todays_name(error: BaseException) -> str:
    """The cure, if an outdated name caused this error, and otherwise ""."""
    found = [new for old, new in RENAMED.items() if re.search(old, str(error))]
    if isinstance(error, TypeError) and "'module' object is not callable" in str(error):
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        names = [getattr(frame.f_globals.get(n), "__name__", n) for n in frame.f_code.co_names]
        if any(str(name).endswith("agent_selector") for name in names):
            found = ["from pettingzoo.utils import AgentSelector, and call AgentSelector(agents)"]
    return f"That name is out of date. Today it is: {found[0]}." if found else ""
