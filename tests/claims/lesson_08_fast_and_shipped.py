"""A time depends on the machine's load, so these count the work that causes it."""

import copy
import re
import sys

import gymnasium as gym
import numpy as np
import pettingzoo


def lines_run(function, *arguments):
    """How many lines of Python a call runs."""
    events, before = [], sys.gettrace()

    def trace(frame, event, argument):
        events.append(event)
        return trace

    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return events.count("line")


def claim_the_draft_draws_at_every_step_and_the_lazy_arm_never_does(printed):
    assert len(re.findall(r"^draw +50\d calls", printed, re.MULTILINE)) == 1
    assert len(re.findall(r"^joints_by_loop +50\d calls", printed, re.MULTILINE)) == 2


def claim_a_shared_buffer_leaves_one_observation_500_times(printed):
    assert re.search(r"FastArm +500 different", printed)
    assert re.search(r"BufferArm +1 different", printed)
    assert "Fault [observation-aliased]" in printed


def claim_only_a_deep_copy_gets_the_same_target(printed):
    targets = re.findall(r"^(\w*copy)\s+(\[.+?\])\s+(\[.+?\])", printed, re.MULTILINE)
    assert {name: one == other for name, one, other in targets} == {"copy": False, "deepcopy": True}


def figure_looking_ahead_reaches_the_target(episode):
    assert len(episode) < 100


def claim_the_step_after_an_ending_is_a_reset(printed):
    assert "step 4: first angles [0. 0.], rewards [0. 0.], truncated [False False]" in printed


def claim_the_curve_drops_early_and_then_rises(trained):
    (curve,) = trained.curve.measures.values()
    assert min(curve) < min(curve[0], curve[-1]) - 5


def claim_the_trained_arm_reaches_most_targets(printed):
    at_random, trained = map(int, re.findall(r"reaches (\d+) of 20", printed))
    assert at_random < 5 and trained > 10


def claim_an_id_is_found_only_once_its_package_is_imported(printed):
    assert "reaching_arm/Arm-v1 -> NamespaceNotFound" in printed
    assert "reaching_arm:reaching_arm/Arm-v1 -> <TimeLimit" in printed


def claim_a_frame_has_270_000_numbers_and_the_joints_12(DraftArm):
    env = DraftArm()
    env.reset(seed=0)
    assert (env.frame.size, env.joints.size, env.observe().size) == (270_000, 12, 8)


def claim_a_thousand_arms_need_no_more_calls_than_one(
    joints_by_loop, joints_at_once, one, thousand
):
    assert lines_run(joints_by_loop, one) > 24
    assert lines_run(joints_at_once, thousand) == lines_run(joints_at_once, one) < 6
    assert np.allclose(joints_at_once(thousand)[:, 7], joints_by_loop(thousand[7]))


def claim_only_the_batch_has_no_loop_over_its_copies(FastArm, ArmBatch):
    def work(arms):
        arms.reset(seed=0)
        return lines_run(arms.step, np.zeros((arms.num_envs, 6), np.float32))

    few, many = (work(gym.vector.SyncVectorEnv([FastArm] * n)) for n in (10, 100))
    assert many > 5 * few
    assert work(ArmBatch(100)) < 1.5 * work(ArmBatch(10)) < few


def claim_a_deep_copy_of_pettingzoos_connect_four_loses_the_game():
    game = pettingzoo.make("aec", "classic/connect_four-v3").unwrapped
    game.reset()
    game.step(3)
    assert any(game.board) and not any(getattr(copy.deepcopy(game), "board", []))


def claim_the_first_episodes_to_end_are_short_and_the_failures_end_together(ArmBatch, MAX_TURN):
    arms, rng, totals, early = ArmBatch(500), np.random.default_rng(0), np.zeros(500), []
    arms.reset(seed=0)
    for _ in range(100):
        _, rewards, terminated, truncated, _ = arms.step(rng.uniform(-MAX_TURN, MAX_TURN, (500, 6)))
        totals += rewards
        early += list(totals[terminated])
        totals[terminated] = 0
    assert truncated.mean() > 0.5 and totals[truncated].mean() < 2 * np.mean(early)


def claim_the_packaged_arm_plays_the_same_game(ARM, FastArm, run):
    packaged = {}
    exec(ARM, packaged)
    for ours, shipped in zip(run(FastArm()), run(packaged["Arm"]()), strict=True):
        assert np.allclose(ours[0], shipped[0]) and np.isclose(ours[1], shipped[1])
        assert ours[2:] == shipped[2:]
