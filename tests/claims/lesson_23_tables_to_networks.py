import re

import numpy as np
import pytest
import torch


def claim_a_second_backward_adds_to_the_gradient(w):
    assert w.grad == 12


def claim_a_tensor_with_a_record_is_refused_by_numpy(printed):
    assert "RuntimeError: Can't call numpy()" in printed


def claim_without_replay_only_the_end_of_the_wave_is_right(replayed, latest, ys):
    assert (replayed - ys).abs().mean() < 0.2
    assert (latest - ys)[:450].abs().mean() > 0.4
    assert (latest - ys)[-10:].abs().mean() < 0.2


def claim_the_weight_grows_to_millions_and_a_target_network_only_slows_it(printed):
    fast, slow = (int(w.replace(",", "")) for w in re.findall(r"steps: w = ([\d,]+)", printed))
    assert fast > 2_000_000 and 1 < slow < 100


def claim_a_loss_that_broadcasts_is_least_with_one_value_for_everything():
    targets = torch.arange(64.0)
    values = targets.mean().repeat(64, 1).requires_grad_()
    (targets - values).square().mean().backward()
    assert values.grad.abs().max() < 1e-5


def claim_random_play_teaches_a_far_better_policy(lasted):
    assert lasted["random"] == pytest.approx(22, abs=5)
    assert lasted["greedy"] > 2 * lasted["random"]


def claim_only_the_flyer_that_forgets_learns_to_leap(staleness, trapeze):
    observations, _ = trapeze().reset()
    for memory, flyer_plays in {"remembers everything": 1, "remembers 300": 0}.items():
        for policy in staleness.policies[memory]:
            played = [policy.outputs(seen, agent).argmax() for agent, seen in observations.items()]
            assert played == [0, flyer_plays]


def claim_without_replay_the_agent_learns_and_forgets(ablation):
    def late_return(name):
        steps = np.linspace(5000, 9000, 100)
        return np.mean([np.interp(steps, c.steps, c["mean return"]) for c in ablation.curves[name]])

    assert late_return("no replay") < 0.9 * min(map(late_return, ["DQN", "no target network"]))
    curves = [np.array(each["mean return"]) for each in ablation.curves["no replay"]]
    assert any(((np.maximum.accumulate(each) > 100) & (each < 20)).any() for each in curves)


def claim_the_returns_do_not_show_the_target_network(ablation):
    lows, highs = zip(ablation.interval["DQN"], ablation.interval["no target network"], strict=True)
    assert max(lows) <= min(highs)


def claim_values_pass_20_and_more_so_with_no_target_network(ablation):
    def upright(name):
        return [policy.outputs(np.zeros(4)).max() for policy in ablation.policies[name]]

    assert max(upright("DQN")) > 20
    assert np.mean(upright("no target network")) > np.mean(upright("DQN"))
