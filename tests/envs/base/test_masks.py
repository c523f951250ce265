"""Every way to write a mask reads the same, and agrees with Gymnasium's own `sample`."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import marl_teach as mt
from marl_teach.envs.base import masks
from marl_teach.envs.base.turn import current_turn

rows = st.lists(st.lists(st.integers(0, 1), min_size=1, max_size=3), min_size=1, max_size=3)


def sampled(space, mask):
    space.seed(0)
    draws = [masks.options_of(space, space.sample(mask)) for _ in range(100)]
    return [sorted(set(column)) for column in zip(*draws, strict=True)]


@given(rows.filter(lambda parts: any(map(any, parts))))
def test_a_nested_mask_and_a_flat_one_allow_what_sample_draws(parts):
    nested, sizes = tuple(np.array(part, np.int8) for part in parts), [len(p) for p in parts]
    for space in (
        spaces.MultiDiscrete(sizes, start=[1] * len(sizes)),
        spaces.Tuple([spaces.Discrete(size, start=-1) for size in sizes]),
    ):
        for mask in (nested, parts, np.concatenate(nested), np.concatenate(nested) * 1.0):
            allowed = masks.allowed_options(space, masks.flat_mask(space, mask))
            assert allowed == sampled(space, nested)
        action = masks.action_from(space, (options[-1] for options in allowed))
        assert action in space and masks.options_of(space, action) == [o[-1] for o in allowed]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=4))
def test_switches_read_as_sample_reads_them_or_as_pairs(settings):
    space, mask = spaces.MultiBinary(len(settings)), np.array(settings, np.int8)
    flat = masks.flat_mask(space, mask)
    assert masks.allowed_options(space, flat) == sampled(space, mask)
    for same in (flat, flat.reshape(-1, 2)):
        assert masks.flat_mask(space, same).tolist() == flat.tolist()


def test_a_dict_may_mask_some_of_its_parts():
    space = spaces.Dict(aim=spaces.Box(0, 1), gear=spaces.Discrete(2), gun=spaces.Discrete(2))
    assert masks.flat_mask(space, {"gun": [0, 1]}).tolist() == [True, True, False, True]


@pytest.mark.parametrize("mask", [[1, 1], ([1, 1],), ([1, 1], [1]), "all", 1])
def test_a_mask_that_does_not_fit_is_named(mask):
    with pytest.raises(masks.MaskError, match="The action mask has .* needs"):
        masks.flat_mask(spaces.MultiDiscrete([2, 3]), mask)


class Doors(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(5)

    def action_masks(self):
        return self.shut

    def reset(self, seed=None, options=None):
        self.shut = np.ones(5, bool)
        return 0, {}

    def step(self, action):
        assert self.shut[action]
        self.shut[action] = False
        return 0, 1.0, not self.shut.any(), False, {}


def test_the_method_is_found_inside_wrappers_and_offered_to_a_policy():
    env = gymnasium.wrappers.TimeLimit(Doors(), 9)
    assert sorted(mt.record(env, seed=0).actions) == [0, 1, 2, 3, 4]
    lowest = mt.record(env, lambda observation, agent: current_turn.get().mask.argmax())
    assert list(lowest.actions) == [0, 1, 2, 3, 4] and current_turn.get() is None
