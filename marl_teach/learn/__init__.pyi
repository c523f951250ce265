from .self_play import q_learning as q_learning
from .counterfactual_regret import cfr as cfr
from .exact_response import exploitability as exploitability
from .exact_response import best_response as best_response
from .policy_optimization import ppo as ppo
from .storage import load_policy as load_policy
