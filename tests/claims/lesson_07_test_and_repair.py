import re

from gymnasium.wrappers import TransformReward


def figure_20_random_episodes_find_the_end_of_the_corridor(printed):
    assert "at random: 20 of 100" in printed
    assert "always right: 100 of 100" in printed


def claim_lifting_again_pays_more_than_delivering(episode_return, Courier, honest, cheat):
    assert episode_return(Courier(), honest) == 11
    assert 2.9 < episode_return(Courier(), cheat) / 11 < 3.4


def claim_the_doctor_finds_the_bounds_and_the_leak_but_not_the_lift(printed):
    faults = re.findall(r"Fault \[(.+?)\]", printed)
    assert sorted(faults) == ["observation-bounds", "state-leaks-across-reset"]


def claim_only_the_short_shift_is_not_caught(printed):
    assert re.findall(r"(.+): caught by\s+\[\]", printed) == ["shift ends at 39"]


def claim_clipping_stops_the_pay_at_1(paid):
    assert paid[0] > 4.5 and 0.99 < paid[1] <= 1


def claim_scaling_keeps_the_order_and_adding_does_not(
    changes, episode_return, MendedCourier, honest, pace
):
    for name, change in changes.items():
        env = TransformReward(MendedCourier(), change)
        assert (episode_return(env, pace) > episode_return(env, honest)) == (name == "plus 1")


def figure_deliveries_fall_from_298_to_4(printed):
    counts = [int(count) for count in re.findall(r"(\d+) deliveries in 300", printed)]
    assert counts == sorted(counts, reverse=True)
    assert (counts[0], counts[-1]) == (298, 4)


def figure_only_paying_for_gains_rewards_detours(shaped_return, honest, with_detours):
    def gains(change):
        return max(change, 0)

    assert shaped_return(with_detours, gains) > shaped_return(honest, gains)
    assert shaped_return(with_detours, float) == shaped_return(honest, float)


def figure_a_centred_policy_leaves_the_space_32_percent_of_the_time(printed):
    assert "mean 0:  32% outside" in printed


def claim_random_play_seldom_gets_far(printed):
    assert int(re.search(r"at random: (\d+) of 100", printed)[1]) < 35
    short, *_, long = map(int, re.findall(r"(\d+) deliveries in 300", printed))
    assert short > 280 and long < 20


def claim_dividing_the_pendulums_rewards_brings_them_to_about_1(printed):
    found = re.findall(r"rewards from (\S+) to (\S+);\s+mean return (\S+)", printed)
    (_, _, large_return), (low, high, _) = (map(float, each) for each in found)
    assert large_return < -500 and -1.05 < low < -0.9 and -0.1 < high <= 0
