from .adapters import RLlibPolicy as RLlibPolicy
from .adapters import SB3Policy as SB3Policy
from .extras import require as require
from .ray_session import start_ray as start_ray
from .single_agent import SingleAgent as SingleAgent
