"""The two-step game pays what the QMIX paper says, and can be played by clicking."""

from itertools import product

import pytest
from pettingzoo.test import parallel_api_test

from marl_teach import envs


@pytest.mark.parametrize(("table", "idle", "row", "column"), list(product([0, 1], repeat=4)))
def test_every_way_to_play(table, idle, row, column):
    env = envs.TwoStep()
    env.reset()
    assert env.state().tolist() == [1, 0, 0]
    seen, rewards, ended, *_ = env.step({"agent_0": table, "agent_1": idle})
    assert env.state().tolist() == seen["agent_1"].tolist() == [0, 1 - table, table]
    assert not any(rewards.values()) and not any(ended.values())
    _, rewards, ended, *_ = env.step({"agent_0": row, "agent_1": column})
    paid = [0, 1, 8][row + column] if table else 7
    assert rewards == {"agent_0": paid, "agent_1": paid} and all(ended.values())


@pytest.mark.parametrize("agent", ["agent_0", "agent_1"])
def test_both_actions_can_be_clicked_until_the_game_is_over(agent):
    env, clickable = envs.TwoStep(), []
    env.reset()
    for _ in range(3):
        clickable.append([s.action for s in env.scene(agent).shapes if s.action is not None])
        if env.agents:
            env.step(dict.fromkeys(env.agents, 1))
    assert clickable == [[0, 1], [0, 1], []]
    assert env.text().endswith("played: B and B")


def test_it_keeps_to_the_api():
    parallel_api_test(envs.TwoStep())
