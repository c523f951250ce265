"""Deep multi-agent learning in PyTorch, one algorithm to a file. It needs the extra "deep"."""

from marl_teach.runtime.extras import require

require("deep")
