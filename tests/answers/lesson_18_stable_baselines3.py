import gymnasium
import numpy as np

from tests.answers import right, wrong


@right("best_legal")
def with_max(scores, mask):
    return max((action for action, legal in enumerate(mask) if legal), key=scores.__getitem__)


@wrong("best_legal", "forbidden")
def multiplies(scores, mask):
    return np.argmax(scores * mask)


@wrong("best_legal", "place-among-legal")
def filters(scores, mask):
    return np.argmax(scores[mask == 1])


@wrong("best_legal", "score")
def gives_the_score(scores, mask):
    return scores[mask == 1].max()


@right("FlatBoard")
class WithFlatten(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.board = env.observation_space["observation"]
        self.observation_space = gymnasium.spaces.Box(0.0, 1.0, (self.board.low.size,))

    def observation(self, observation):
        return np.float32(gymnasium.spaces.flatten(self.board, observation["observation"]))

    def action_masks(self):
        return self.unwrapped.action_masks()


@wrong("FlatBoard", "dtype")
class KeepsInt8(WithFlatten):
    def observation(self, observation):
        return observation["observation"].ravel()


@wrong("FlatBoard", "no-masks")
class AsksTheNextLayer(WithFlatten):
    def action_masks(self):
        return self.env.action_masks()


@wrong("FlatBoard", "space")
class OnlyForTicTacToe(WithFlatten):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = gymnasium.spaces.Box(0, 1, (18,))


@wrong("FlatBoard", "no-super")
class NeverWraps(WithFlatten):
    def __init__(self, env):
        self.observation_space = gymnasium.spaces.Box(0, 1, (18,))


@wrong("FlatBoard", "not-called")
class GivesTheMethod(WithFlatten):
    def action_masks(self):
        return self.env.get_wrapper_attr("action_masks")


@right("step_rewards")
def with_reduceat(log, seat):
    turns = [n for n, (mover, _) in enumerate(log) if mover == seat]
    return np.add.reduceat([paid.get(seat, 0) for _, paid in log], [0, *turns[1:]])


@wrong("step_rewards", "loses-early")
def from_the_first_move(log, seat):
    return with_reduceat(log[[mover for mover, _ in log].index(seat) :], seat)


@wrong("step_rewards", "loses-replies")
def own_moves_only(log, seat):
    first = [mover for mover, _ in log].index(seat)
    rewards = [paid.get(seat, 0) for mover, paid in log if mover == seat]
    return [rewards[0] + sum(paid.get(seat, 0) for _, paid in log[:first]), *rewards[1:]]


@right("world_returns")
def world_by_world(rewards, dones, agents):
    returns = []
    for column in range(0, rewards.shape[1], agents):
        totals = rewards[:, column : column + agents].mean(axis=1).cumsum()
        returns.extend(np.diff(totals[dones[:, column]], prepend=0))
    return returns


@wrong("world_returns", "sums-agents")
def sums(rewards, dones, agents):
    return world_by_world(rewards * agents, dones, agents)


@wrong("world_returns", "count")
def includes_unfinished(rewards, dones, agents):
    dones[-1] = True
    return world_by_world(rewards, dones, agents)


@wrong("world_returns", "no-restart")
def keeps_adding(rewards, dones, agents):
    totals = rewards.reshape(len(rewards), -1, agents).mean(axis=2).cumsum(axis=0)
    return totals[dones[:, ::agents]]
