import math

import numpy as np
from scipy.special import softmax

from tests.answers import right, wrong


@right("hysteretic_update")
def as_a_blend(value, reward, up, down):
    rate = down if reward < value else up
    return (1 - rate) * value + rate * reward


@wrong("hysteretic_update", "wrong-rate")
def by_the_rewards_sign(value, reward, up, down):
    return value + (up if reward > 0 else down) * (reward - value)


@wrong("hysteretic_update", "step-only")
def only_the_change(value, reward, up, down):
    return (up if reward > value else down) * (reward - value)


@right("smooth_response")
def with_scipy(payoffs, counts, temperature):
    return list(softmax(np.average(payoffs, axis=1, weights=counts) / temperature))


@wrong("smooth_response", "raw-counts")
def raw_counts(payoffs, counts, temperature):
    return softmax(payoffs @ counts / temperature)


@wrong("smooth_response", "wrong")
def overflows(payoffs, counts, temperature):
    weights = np.exp(payoffs @ counts / counts.sum() / temperature)
    return weights / weights.sum()


@right("forgiving_regrets")
def in_place(regrets, strategy, earnings):
    regrets += earnings - sum(strategy * earnings)
    regrets[regrets < 0] = 0
    return [regrets, [r / sum(regrets) if sum(regrets) else 1 / len(regrets) for r in regrets]]


@wrong("forgiving_regrets", "not-floored")
def keeps_debts(regrets, strategy, earnings):
    regrets = regrets + earnings - strategy @ earnings
    return regrets, regrets.clip(0) / regrets.clip(0).sum()


@wrong("forgiving_regrets", "floored-early")
def only_grows(regrets, strategy, earnings):
    regrets = regrets + (earnings - strategy @ earnings).clip(0)
    return regrets, regrets / regrets.sum()


def shift(policy, q, share, limit=min):
    best = int(np.argmax(q))
    for action in range(len(q)):
        if action != best:
            moved = limit(share, policy[action])
            policy[action] -= moved
            policy[best] += moved
    return policy


@right("wolf_step")
def with_a_loop(policy, average, q, winning, losing):
    step = winning if sum((policy - average) * q) > 0 else losing
    return shift(policy, q, step / (len(q) - 1))


@wrong("wolf_step", "wrong-step")
def fast_when_winning(policy, average, q, winning, losing):
    return with_a_loop(policy, average, q, losing, winning)


@wrong("wolf_step", "negative")
def overdraws(policy, average, q, winning, losing):
    step = winning if policy @ q > average @ q else losing
    return shift(policy, q, step / (len(q) - 1), lambda share, has: share)


@wrong("wolf_step", "not-shared")
def whole_step_each(policy, average, q, winning, losing):
    return shift(policy, q, winning if policy @ q > average @ q else losing)


@wrong("TeamLearner", "ties")
class BestOfEachAction:
    def __init__(self, payoffs, start):
        self.q, self.epsilon, self.choice = np.full(len(start), -np.inf), 1.0, 0

    def strategy(self):
        return [
            self.epsilon / len(self.q) + (1 - self.epsilon) * (a == self.choice)
            for a in range(len(self.q))
        ]

    def update(self, mine, theirs, reward):
        self.learn(mine, reward)
        self.epsilon *= 0.995

    def learn(self, mine, reward):
        self.q[mine] = max(self.q[mine], reward)
        self.choice = self.q.argmax()


@right("TeamLearner")
class DistributedQ(BestOfEachAction):
    def learn(self, mine, reward):
        self.q[mine] = max(self.q[mine], reward)
        if self.q[self.choice] < self.q.max():
            self.choice = mine


@wrong("TeamLearner", "plays-safe")
class Averages(BestOfEachAction):
    def learn(self, mine, reward):
        self.q = np.nan_to_num(self.q, neginf=0)
        self.q[mine] += 0.1 * (reward - self.q[mine])
        self.choice = self.q.argmax()


@wrong("TeamLearner", "negative")
class StartsAtZero(DistributedQ):
    def __init__(self, payoffs, start):
        super().__init__(payoffs, start)
        self.q[:] = 0


@wrong("TeamLearner", "still-exploring")
class NeverSettles(DistributedQ):
    def update(self, mine, theirs, reward):
        super().update(mine, theirs, reward)
        self.epsilon = max(self.epsilon, 0.3)


@wrong("smooth_response", "temperature")
def multiplies(payoffs, counts, temperature):
    return with_scipy(payoffs, counts, 1 / temperature)


@wrong("smooth_response", "overflow")
def with_math_exp(payoffs, counts, temperature):
    weights = [math.exp(value / temperature) for value in payoffs @ counts / counts.sum()]
    return [weight / sum(weights) for weight in weights]


@wrong("forgiving_regrets", "plain-mean")
def against_the_plain_mean(regrets, strategy, earnings):
    return in_place(regrets, np.full(len(strategy), 1 / len(strategy)), earnings)


@wrong("wolf_step", "shared-by-all")
def divides_by_n(policy, average, q, winning, losing):
    return shift(policy, q, (winning if policy @ q > average @ q else losing) / len(q))


@wrong("TeamLearner", "not-a-strategy")
class ReturnsAnAction(DistributedQ):
    def strategy(self):
        return np.random.choice(len(self.q), p=super().strategy())
