"""The loop of each API, as a learner writes it, with what `step_through` says at each line."""

from collections.abc import Sequence
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from marl_teach.arena.driver import SOLO, Agent, Driver
from marl_teach.arena.frames import Step, agents_in
from marl_teach.viewers.walk import MOST_ROWS, LiveWalk
from marl_teach.viewers.wording import payments, signed


class AECLoop(LiveWalk):
    code = [
        "env.reset(seed=SEED)",
        "for agent in env.agent_iter():",
        "    observation, reward, terminated, truncated, info = env.last()",
        "    if terminated or truncated:",
        "        action = None",
        "    else:",
        "        action = policy(observation, agent)",
        "    env.step(action)",
        "env.close()",
    ]
    choose_line, step_line, last_line = 6, 7, 2
    columns = ["rewards", "pending", "terminations", "truncations"]
    exit_note = "env.agents is empty, so agent_iter() stops and the loop ends."

    def start(self) -> None:
        first = self.driver.env.agent_selection
        self.say(0, f"reset() starts a game and returns nothing. {first} is selected to begin.")

    def turn(self) -> None:
        driver, env = self.driver, self.driver.env
        agent, reward = driver.acting[0], env.last()[1]
        self.say(1, f"agent_iter() hands over agent_selection: {agent}.", agent=agent)
        note = (
            f"last() reports to {agent}. Its reward, {signed(reward)}, is its pending one: "
            "all that it has been paid since it last acted."
        )
        self.say(2, note, **_five_values(driver, agent, reward))
        if driver.is_finished(agent):
            why = "terminated" if driver.terminated[agent] else "truncated"
            self.say(3, f"{agent} is {why}. This turn is only so that it can see its ending.")
            action, _ = self.choose()
            self.say(4, "A finished agent has one legal action: None.", action=None)
        else:
            self.say(3, f"{agent} is still playing, so it needs a real action.")
            action, how = self.choose()
            self.say(6, f"{how}. Nothing has changed in the environment yet.", action=action)
        self.step(action)
        note = f"step() plays {agent}'s action. {payments(driver.rewards)}"
        if action is None:
            note = f"step(None) takes {agent} out of env.agents."
        elif ended := [a for a in env.agents if env.terminations[a] or env.truncations[a]]:
            note += f" The game is over for {' and '.join(map(str, ended[:MOST_ROWS]))}."
        following = f"Now {driver.acting[0]} is selected." if driver.acting else "Nobody is left."
        self.say(7, f"{note} {following}")

    def attributes(self) -> dict[str, Any]:
        env = self.driver.env
        return {"agents": list(env.agents), "agent_selection": env.agent_selection}

    def cells(self, agent: Agent) -> list[Any] | None:
        env = self.driver.env
        tables = env.rewards, env._cumulative_rewards, env.terminations, env.truncations
        return [table.get(agent, "missing") for table in tables] if agent in env.agents else None


class ParallelLoop(LiveWalk):
    code = [
        "observations, infos = env.reset(seed=SEED)",
        "while env.agents:",
        "    actions = {agent: policy(observations[agent], agent) for agent in env.agents}",
        "    observations, rewards, terminations, truncations, infos = env.step(actions)",
        "env.close()",
    ]
    choose_line, step_line = 2, 3
    exit_note = "env.agents is empty, so the loop ends. There are no step(None) turns here."

    def start(self) -> None:
        note = "reset() starts an episode, and returns an observation for each agent."
        self.say(0, note, observations=self.driver.observations)

    def turn(self) -> None:
        driver, movers = self.driver, list(self.driver.acting)
        self.say(1, f"{len(movers)} agents are in play, and all act at once.")
        actions, how = self.choose()
        self.say(2, f"{how}. None of them knows what the others chose.", actions=actions)
        self.step(actions)
        note = f"step() plays all the actions together. {payments(driver.rewards)}"
        self.say(3, note, observations={agent: driver.observations[agent] for agent in movers})

    def attributes(self) -> dict[str, Any]:
        return {"agents": list(self.driver.env.agents)}


class GymnasiumLoop(LiveWalk):
    code = [
        "observation, info = env.reset(seed=SEED)",
        "done = False",
        "while not done:",
        "    action = policy(observation)",
        "    observation, reward, terminated, truncated, info = env.step(action)",
        "    done = terminated or truncated",
        "env.close()",
    ]
    choose_line, step_line = 3, 4

    def start(self) -> None:
        note = "reset() starts an episode, and returns the first observation."
        self.say(0, note, observation=self.driver.observations[SOLO], done=False)

    def turn(self) -> None:
        driver = self.driver
        self.say(2, "The episode is not done, so the loop goes round.")
        action, how = self.choose()
        self.say(3, f"{how}.", action=action)
        self.step(action)
        note = f"step() plays the action and reports at once. {payments(driver.rewards)}"
        self.say(4, note, **_five_values(driver, SOLO, driver.rewards[SOLO]))
        if driver.terminated[SOLO]:
            self.say(5, "The task reached its own end.", done=True)
        elif driver.truncated[SOLO]:
            self.say(5, "Time ran out.", done=True)
        else:
            self.say(5, "Neither flag is set, so the episode goes on.", done=False)


class JointLoop(LiveWalk):
    """Several agents in one Gymnasium environment."""

    code = [
        "observations, info = env.reset(seed=SEED)",
        "done = False",
        "while not done:",
        "    actions = tuple(policy(observation) for observation in observations)",
        "    observations, rewards, terminated, truncated, info = env.step(actions)",
        "    done = terminated or truncated",
        "env.close()",
    ]
    choose_line, step_line = 3, 4

    def start(self) -> None:
        note = "reset() starts an episode, and returns a tuple: an observation for each agent."
        self.say(0, note, observations=self._by_place(), done=False)

    def turn(self) -> None:
        driver = self.driver
        self.say(2, "The episode is not done, so the loop goes round.")
        actions, how = self.choose()
        self.say(3, f"{how}. None of them knows what the others chose.", actions=actions)
        self.step(actions)
        note = f"step() plays all the actions together. {payments(driver.rewards)}"
        self.say(4, note, observations=self._by_place(), rewards=list(driver.rewards.values()))
        verdict = "The episode goes on." if driver.acting else "It is over for all of them at once."
        self.say(5, verdict, done=not driver.acting)

    def _by_place(self) -> dict[int, Any]:
        return dict(enumerate(self.driver.observations.values()))


def _five_values(driver: Driver, agent: Agent, reward: float) -> dict[str, Any]:
    return {
        "observation": driver.observations[agent],
        "reward": reward,
        "terminated": driver.terminated[agent],
        "truncated": driver.truncated[agent],
        "info": driver.infos[agent],
    }


def loop_of(env: Any, agents: list[Agent]) -> type[LiveWalk]:
    """The loop that belongs to an environment's API."""
    if isinstance(env, AECEnv | ParallelEnv):
        return AECLoop if isinstance(env, AECEnv) else ParallelLoop
    return GymnasiumLoop if agents == [SOLO] else JointLoop


def loop_for(env: Any, steps: Sequence[Step]) -> type[LiveWalk]:
    """The loop for steps that were kept. With no environment, who moved in them tells the API."""
    agents = agents_in(steps)
    if env is not None or agents == [SOLO]:
        return loop_of(env, agents)
    return ParallelLoop if any(len(step.moves) != 1 for step in steps[1:]) else AECLoop
