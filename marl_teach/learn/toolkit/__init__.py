"""All that an algorithm's file imports from the kit, so that a copy of it runs anywhere.

    rollouts.py   a trainer's `Run`: its settings, and the experience that it collects
    batches.py    many worlds of any game, as arrays
    fixed.py      a batch in which some seats do not learn
    encoding.py   between Gymnasium's spaces and rows of numbers
    networks.py   networks, Adam and distributions, in NumPy
    layers.py     convolutions and a GRU, in NumPy
    policies.py   the policy that trained networks play
    monitor.py    progress, the curve and the result, for any trainer
    scoring.py    tests beside random play
    storage.py    the file that a policy is saved in
    tables.py     tables of values and of strategies, and the policies that play by them
    states.py     how a tabular learner plays a game; transition_model.py reads one to plan with
    game_tree.py  a small game for two as arrays, and its policies; playouts.py finds the tree
    asking.py     the strategy that any policy plays
    mixture.py    a policy that draws one of several for each episode

The loop, the equilibria and the pictures of a matrix game are in `matrix_games.py`. AlphaZero's
game is in `two_player_game.py`, and its policy and search in `policy_value.py`.

The names for PyTorch are in `learn/deep/`, and load on first use.
"""

# ruff: noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

from marl_teach.arena.driver import drive
from marl_teach.arena.policies import Players
from marl_teach.arena.single_agent import SingleAgent
from marl_teach.arena.traits import traits
from marl_teach.envs.base.makers import as_instance, as_maker
from marl_teach.envs.matrix import MAX_PAYOFF, MatrixGame
from marl_teach.learn.toolkit.asking import read_strategies
from marl_teach.learn.toolkit.batches import Worlds, as_batch, take_rows
from marl_teach.learn.toolkit.encoding import MAX_INPUTS, MAX_OUTPUTS, Decoder, Encoder
from marl_teach.learn.toolkit.game_tree import (
    GameTree,
    Seat,
    TreePolicy,
    require_constant_sum,
    tree_of,
)
from marl_teach.learn.toolkit.layers import Image
from marl_teach.learn.toolkit.matrix_games import (
    MakeLearner,
    MatrixTraining,
    MixedStrategies,
    Start,
    maximin,
    repeated_play,
)
from marl_teach.learn.toolkit.mixture import Mixture, draw_population
from marl_teach.learn.toolkit.monitor import (
    Curve,
    Monitor,
    Training,
    last_interrupted,
    policy_of,
    step_limit,
)
from marl_teach.learn.toolkit.networks import Adam, Distribution, Network, Normaliser, draw, softmax
from marl_teach.learn.toolkit.playouts import NoTree
from marl_teach.learn.toolkit.policies import Actor, NetworkPolicy, Preprocessor
from marl_teach.learn.toolkit.policy_value import (
    AlphaZeroPlayer,
    Move,
    PolicyValueNetwork,
    SearchNode,
    expand,
    puct,
    search,
)
from marl_teach.learn.toolkit.rollouts import (
    Collector,
    CriticExtras,
    Rollout,
    Run,
    RunSettings,
    Trajectories,
    act_together,
    checked_array,
    horizon,
)
from marl_teach.learn.toolkit.states import JointPlay, JointState, QPlay, State, Trajectory
from marl_teach.learn.toolkit.storage import (
    Arrays,
    SavablePolicy,
    Settings,
    as_name,
    space_from_json,
    space_to_json,
)
from marl_teach.learn.toolkit.tables import (
    ByState,
    Columns,
    QTable,
    Snapshot,
    StrategyTable,
    ValuePicture,
    ValueTraining,
    decayed_rate,
    hashable,
)
from marl_teach.learn.toolkit.transition_model import TransitionModel, against
from marl_teach.learn.toolkit.two_player_game import (
    LONGEST_GAME,
    TwoPlayerGame,
    open_for_self_play,
    returns_to_go,
)
from marl_teach.runtime.arguments import (
    Amount,
    Samples,
    Width,
    generator,
    pick_seed,
    read_settings,
    require_between,
    require_count,
)
from marl_teach.runtime.notebook import quietly
from marl_teach.runtime.seeds import TRAINING_SEEDS

if TYPE_CHECKING:
    from marl_teach.learn.deep.networks import (
        Centring,
        adam,
        as_tensor,
        descend,
        from_numpy,
        frozen_copy,
        log_prob_and_entropy,
        mlp,
        seeded,
        soft_update,
        to_numpy,
        usable_device,
    )
    from marl_teach.learn.deep.recurrent import Net, QNetwork, epsilon_at, epsilon_greedy
    from marl_teach.learn.deep.replay import EpisodeBuffer, ReplayBuffer

_FOR_PYTORCH = ["Centring", "adam", "as_tensor", "descend"]
_FOR_PYTORCH += ["from_numpy", "frozen_copy", "mlp", "seeded", "soft_update", "to_numpy"]
_FOR_PYTORCH += ["log_prob_and_entropy", "usable_device"]


def __getattr__(name: str) -> Any:
    if name in ("EpisodeBuffer", "ReplayBuffer"):
        return getattr(import_module("marl_teach.learn.deep.replay"), name)
    if name in ("Net", "QNetwork", "epsilon_at", "epsilon_greedy"):
        return getattr(import_module("marl_teach.learn.deep.recurrent"), name)
    if name in _FOR_PYTORCH:
        return getattr(import_module("marl_teach.learn.deep.networks"), name)
    raise AttributeError(f"The toolkit has no {name!r}.")
