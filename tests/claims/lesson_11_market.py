import re
from collections import namedtuple

import numpy as np

import marl_teach as mt
from marl_teach.envs import Market

Trial = namedtuple("Trial", "price trades efficiency refused")


def trials(printed, traders):
    """What `trial` printed for this kind of trader, in order."""
    line = rf"{traders} .*price +(\d+) +trades (\S+) +efficiency +(\d+)% +refused +(\d+)%"
    return [Trial(*map(float, numbers)) for numbers in re.findall(line, printed)]


def claim_the_seller_quotes_first_and_sets_the_price(stall):
    assert stall.rewards == {"buyer_0": 60, "seller_0": 40}


def claim_the_equilibrium(market, demand, supply):
    best = market.equilibrium
    assert (best.price, best.quantity, best.surplus) == (100, 7, 488)
    assert (demand(60), supply(60), demand(75), supply(75)) == (8, 3, 8, 4)


def claim_random_traders_are_efficient_given_time_and_no_losses(printed):
    few, some, many, any_price = map(int, re.findall(r"a round: efficiency (\d+)%", printed))
    assert few < some < many and many > 95
    assert 35 < any_price < 65


def claim_listeners_find_the_price_from_either_side(Listener):
    for opening in (60, 170):
        env = Market(rounds=30, opening_price=opening)
        mt.record(env, Listener(seed=1), seed=1)
        assert abs(np.mean(env.prices[-5:]) - 100) < 8


def claim_the_price_stays_there(long_run):
    assert abs(np.mean(long_run.prices[-100:]) - 100) < 2


def figure_the_cap_only_refuses_useless_quotes_of_adaptive_traders(printed):
    free, capped = trials(printed, "AdaptiveTrader")[:2]
    assert abs(free.price - capped.price) <= 1 and capped.efficiency >= 99
    assert capped.refused == 20


def figure_the_cap_lowers_the_price_for_random_traders_in_every_run(printed):
    free, capped, *others = trials(printed, "RandomTrader")
    prices = [each.price for each in others]
    assert (capped.price, capped.efficiency) == (65, 64)
    assert (min(prices), max(prices)) == (45, 91)
    assert free.price > 91


def claim_from_a_low_opening_the_cap_stops_all_trade(printed):
    free, capped = trials(printed, "AdaptiveTrader")[2:4]
    assert free.trades > 6 and capped.trades == 0


def figure_a_shock_of_40_raises_the_price_by_20_and_only_a_tight_cap_slows_that(printed):
    assert re.search(r"new equilibrium:\s+Equilibrium\(price=120.0", printed)
    assert re.findall(r"ten rounds after: (\d+)%", printed) == ["80", "78", "66"]


def figure_a_ceiling_makes_a_shortage_and_serves_the_wrong_buyers(printed, served):
    assert trials(printed, "AdaptiveTrader")[4][:3] == (75, 4, 69)
    assert round(np.mean(served)) == 133
    assert "four highest:   153" in printed


def claim_honesty_earns_less(printed):
    adaptive, honest = map(float, re.findall(r"earns (.+) a round", printed))
    assert honest < 0.7 * adaptive


def claim_the_cap_lowers_the_price_only_for_random_traders(printed):
    free, capped = trials(printed, "AdaptiveTrader")[:2]
    assert abs(free.price - capped.price) <= 3 and capped.efficiency >= 97
    free, *capped = trials(printed, "RandomTrader")
    assert np.mean([each.price for each in capped]) < free.price - 10


def claim_a_tight_cap_slows_the_recovery_from_a_shock(printed):
    free, _, tight = map(int, re.findall(r"ten rounds after: (\d+)%", printed))
    assert tight < free


def claim_a_ceiling_leaves_four_trades_for_whoever_is_first(printed, served):
    assert trials(printed, "AdaptiveTrader")[4][:2] == (75, 4) and np.mean(served) < 145
