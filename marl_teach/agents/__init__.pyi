from .random import Random as Random
from .rule_based import RuleBased as RuleBased
from .minimax import Minimax as Minimax
from .alpha_beta import AlphaBeta as AlphaBeta
from .mcts import MCTS as MCTS
from .traders import RandomTrader as RandomTrader
from .traders import AdaptiveTrader as AdaptiveTrader
