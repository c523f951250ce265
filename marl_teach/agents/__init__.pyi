from .alpha_beta import AlphaBeta as AlphaBeta
from .mcts import MCTS as MCTS
from .minimax import Minimax as Minimax
from .random import Random as Random
from .rule_based import RuleBased as RuleBased
from .traders import AdaptiveTrader as AdaptiveTrader
from .traders import RandomTrader as RandomTrader
