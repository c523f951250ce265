import contextlib
import random
import re
import zlib

import numpy as np

from tests.answers import right, wrong

with contextlib.suppress(ImportError):  # this file is collected without the extra too
    from ray.rllib.algorithms.ppo import PPOConfig


@right("team_policy")
def with_a_pattern(agent_id, *args, **kwargs):
    return re.sub(r"_\d+$", "", agent_id)


@wrong("team_policy", "cuts-too-much")
def first_word(agent, episode, **kwargs):
    return agent.split("_")[0]


@wrong("team_policy", "cuts-too-little")
def one_digit(agent, episode, **kwargs):
    return agent[:-2]


@wrong("team_policy", "cuts-too-much")
def strips_every_digit(agent, episode, **kwargs):
    return agent.rstrip("_0123456789")


@wrong("team_policy", "signature")
def as_in_old_tutorials(agent):
    return agent.rsplit("_", 1)[0]


def softmax(logits):
    weights = np.exp(logits - logits.max())
    return weights / weights.sum()


@right("masked_entropy")
def skips_zeros(logits, mask):
    return -sum(p * np.log(p) for p in softmax(np.where(mask, logits, -np.inf)) if p > 0)


@wrong("masked_entropy", "nan")
def with_infinity(logits, mask):
    p = softmax(np.where(mask, logits, -np.inf))
    return -(p * np.log(p)).sum()


@wrong("masked_entropy", "counts-forbidden")
def multiplies(logits, mask):
    return skips_zeros(logits * mask, np.ones_like(mask))


@wrong("masked_entropy", "overflow")
def unshifted(logits, mask):
    p = np.exp(logits[mask == 1]) / np.exp(logits[mask == 1]).sum()
    return -(p * np.log(p)).sum()


@wrong("masked_entropy", "not-shifted")
def shifts_by_a_forbidden_logit(logits, mask):
    weights = softmax(logits) * mask
    return -sum(p * np.log(p) for p in weights / weights.sum() if p > 0)


@right("league_policy")
def with_a_checksum(agent, episode, **kwargs):
    return ["learner", "frozen"][(zlib.crc32(episode.id_.encode()) + int(agent[-1])) % 2]


@right("league_policy")
def with_a_seeded_toss(agent, episode, **kwargs):
    seat = random.Random(episode.id_).choice(["player_0", "player_1"])
    return "learner" if agent == seat else "frozen"


@wrong("league_policy", "hash")
def with_hash(agent, episode, **kwargs):
    return ["learner", "frozen"][(hash(episode.id_) + int(agent[-1])) % 2]


@wrong("league_policy", "not-one-each")
def tosses_twice(agent, episode, **kwargs):
    return random.choice(["learner", "frozen"])


@wrong("league_policy", "one-seat")
def always_first(agent, episode, **kwargs):
    return "learner" if agent == "player_0" else "frozen"


@right("league_config")
def step_by_step(name, mapping, runners):
    config = PPOConfig()
    config.environment(env=name)
    config.multi_agent(policies={"frozen", "learner"}, policy_mapping_fn=mapping)
    config.multi_agent(policies_to_train=lambda policy, batch=None: policy == "learner")
    config.env_runners(num_env_runners=runners)
    config.training(train_batch_size=runners * 500)
    return config


@wrong("league_config", "trains-frozen")
def trains_both(name, mapping, runners):
    config = PPOConfig().environment(name).env_runners(num_env_runners=runners)
    return config.multi_agent(policies=["frozen", "learner"], policy_mapping_fn=mapping)


@wrong("league_config", "batch")
def batch_for_one_runner(name, mapping, runners):
    return step_by_step(name, mapping, runners).training(train_batch_size_per_learner=500)
