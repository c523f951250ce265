# %% [markdown]
# # 10 Hub, state and rules
#
# **Five agents share a job. Who decides who may speak, and who remembers what is done?**
#
# If every agent does, each needs to know all the others, and changing one rule means changing five
# programs. The alternative is to put all of that in the environment, which then has three jobs: it
# **routes messages**, it **holds the shared state**, and it **enforces the rules**.
#
# In about 40 minutes you will be able to build a system that way, change its rules without touching
# an agent, and find out why it is stuck. You need lesson 06.
#
# Here are three agents and a token that gives the right to speak. Press **Play**, and watch what
# happens to Bo's message.

# %%
import numpy as np

import marl_teach as mt
from marl_teach.envs import Action, Hub, Quota, TurnToken

token = TurnToken()
canteen = Hub(rules=[token], state={"lunch": "undecided"})
for name in ["ada", "bo", "cy"]:
    canteen.subscribe(name, "chat", lambda message: None)
token.acquire("ada")
canteen.publish("ada", "chat", "Soup?")
canteen.change("cy", "lunch", "soup")
canteen.publish("bo", "chat", "No, pizza!")
mt.watch_hub(canteen)

# %% [markdown]
# You have met these three jobs already. Tic-tac-toe passed each move on to the opponent, kept the
# board, and refused a taken square. A **hub** is an environment that does only these three jobs,
# with no game in it.
#
# ```mermaid
# flowchart TD
#     accTitle: The three jobs of a hub
#     accDescr: An agent's action goes to the rules. If they refuse, the agent gets the reason. If they accept, a message goes to its subscribers or a change goes to the shared state.
#     agent["An agent"] -- "publish or change" --> rules["The rules"]
#     rules -. "refused, with a reason" .-> agent
#     rules -- "an accepted message" --> queue["Queue, by topic"]
#     rules -- "an accepted change" --> state["Shared state"]
#     queue --> bo["A subscriber"]
#     queue --> cy["Another subscriber"]
# ```
#
# ## Job one: routing messages
#
# An agent **publishes** a message on a **topic**, which is just a name. Each agent that has
# **subscribed** to the topic gets the message: the hub calls that agent's function, its
# **handler**. The publisher does not know who has subscribed, if anybody has. That takes a few
# lines. (An `Action` is a named tuple that says who did what.)


# %%
class NaiveHub:
    def __init__(self):
        self.handlers = {}  # topic -> [(agent, handler), ...]

    def subscribe(self, agent, topic, handler):
        self.handlers.setdefault(topic, []).append((agent, handler))

    def publish(self, sender, topic, content):
        for agent, handler in self.handlers.get(topic, []):
            if agent != sender:
                handler(Action(sender, "publish", topic, content))


# %% [markdown]
# Ada asks a question. Bo answers as soon as he hears it. Cy only listens.
#
# **Predict.** What does Cy hear, and in which order?


# %%
def what_cy_hears(hub, bo_does):
    heard = []
    hub.subscribe("bo", "chat", lambda message: bo_does(hub))
    hub.subscribe("cy", "chat", lambda message: heard.append(message.content))
    hub.publish("ada", "chat", "What is 6 x 7?")
    return heard


def answer(hub):
    hub.publish("bo", "chat", "42")


what_cy_hears(NaiveHub(), answer)

# %% [markdown]
# <details><summary>Answer</summary>
#
# The answer, and then the question. Bo's handler runs *inside* Ada's `publish`, so his whole reply
# is delivered before her loop gets as far as Cy.
#
# </details>
#
# It gets worse if Bo has a bug. His exception comes out of *Ada's* call, and Cy hears nothing.


# %%
def crash(hub):
    return 1 / 0


with mt.expect_error(ZeroDivisionError):
    what_cy_hears(NaiveHub(), crash)

# %% [markdown]
# Agents that know nothing of each other can still hurt each other, unless the hub prevents it. The
# kit's `Hub` keeps a queue: a message published during a delivery waits for the earlier ones. And
# it catches a handler's exception, reports it, and goes on to the next subscriber.

# %%
print(what_cy_hears(Hub(), answer))
chat = Hub()
print(what_cy_hears(chat, crash))

# %% [markdown]
# Everything that passes through a hub goes into its log, which is all that the viewer shows.

# %%
for event in chat.log:
    print(event)

# %% [markdown]
# ## Job two: holding the state
#
# A message is gone once it is delivered. Facts that must last, such as who is doing which task, go
# in the **shared state**. Here is a task board, with each task's owner. Anybody can read it, but
# nobody can write to it directly.

# %%
TASKS = {"design": None, "build": None, "test": None}
hub = Hub(state=TASKS)

with mt.expect_error(TypeError):
    hub.state["design"] = "ada"

hub.change("ada", "design", "ada")  # who asks, the key, the new value
hub.state

# %% [markdown]
# Why? If there is only one way to change the state, then one check is enough. Here is what happens
# with no check. A worker looks for a free task, takes a moment to think, and claims it. Each worker
# is a Python **generator**, which has nothing to do with random numbers. It is a function that
# pauses at `yield`, until `next` tells it to go on. So `yield` marks where the others get to run,
# as they would on other computers.
#
# **Predict.** Three workers, three tasks. How many of the tasks get an owner?


# %%
def worker(name, hub):
    while free := [task for task, owner in hub.state.items() if owner is None]:
        yield  # thinking
        if hub.change(name, free[0], name):
            return


def run(agents, ticks=10):
    """Give each unfinished agent a turn at every tick. Returns how many never finish."""
    for _ in range(ticks):
        agents = [agent for agent in agents if next(agent, "finished") != "finished"]
    return len(agents)


TEAM = ["ada", "bo", "cy"]
hub = Hub(state=TASKS)
run([worker(name, hub) for name in TEAM])
hub.state

# %% [markdown]
# <details><summary>Answer</summary>
#
# One. All three look before any of them writes, so all three choose "design", and each overwrites
# the one before. A result that depends on timing like this is called a **race condition**.
#
# </details>
#
# ## Job three: enforcing rules
#
# Each worker did check that the task was free. But its check was out of date by the time it wrote.
# Only the hub can check and write in one **atomic** step, which nothing can interrupt. It does so
# even when the agents really run at the same time, in threads.
#
# A hub's **rule** applies to every agent. It is a function of an action and the state. It returns a
# reason to refuse, or `None` to accept. An action has four fields: `agent`; `kind`, which is
# `"publish"` or `"change"`; `topic`, which for a change is the key; and `content`. `publish` and
# `change` return a verdict, which counts as true if every rule accepted. Our workers already try
# again when it is false.


# %%
def first_come(action, state):
    if action.kind == "change" and state.get(action.topic) is not None:
        return f"{state[action.topic]} has it already"


board = Hub(rules=[first_come], state=TASKS)
run([worker(name, board) for name in TEAM])
board.state

# %% [markdown]
# Same workers, and now every task has an owner. Press **Next refusal or error** to see the rule
# work.

# %%
mt.watch_hub(board)

# %% [markdown]
# ## Who may speak: a token
#
# A `TurnToken` is a rule with a memory: only an agent that holds it may publish. `acquire` never
# waits. It says at once whether you have the token.
#
# **Predict.** What are the three answers to B in the next cell? Notice who makes the first release.

# %%
token = TurnToken()
print("A acquires:", token.acquire("A"))
print("1. B tries:", token.acquire("B"))
token.release("B")
print("2. B tries:", token.acquire("B"))
token.release("A")
print("3. B tries:", token.acquire("B"))

# %% [markdown]
# <details><summary>Answer</summary>
#
# `False`, `False`, `True`. B cannot release what it does not hold, so that call changes nothing. If
# it did, anybody could take the token at any time.
#
# </details>
#
# This is what `agent_selection` does in an AEC game, except that here the agents ask for the turn.
# Now a meeting. Each speaker waits for the token, makes three points, and gives it back. The
# minutes, which are the notes of the meeting, record the speaker's initial and the number of the
# point.


# %%
def speaker(name, hub, token):
    while not token.acquire(name):
        yield
    for point in [1, 2, 3]:
        hub.publish(name, "meeting", point)
        yield
    token.release(name)


def meeting(token, *other_rules):
    hub, minutes = Hub(rules=[token, *other_rules]), []
    hub.subscribe("clerk", "meeting", minutes.append)
    run([speaker(name, hub, token) for name in TEAM], ticks=20)
    return " ".join(f"{message.agent[0]}{message.content}" for message in minutes)


meeting(TurnToken())

# %% [markdown]
# ## Swapping a rule
#
# Here is the benefit of keeping rules out of the agents. We hold three more meetings, and do not
# edit `speaker`. In the first, two may speak at once. In the second, a `Quota` gives each agent a
# limited number of actions, and refuses any more. In the third, a rule of our own says what is
# legal.


# %%
def no_second_points(action, state):
    if action.content == 2:
        return "second points are not allowed"


print("two holders:", meeting(TurnToken(holders=2)))
print("a quota:    ", meeting(TurnToken(), Quota(2)))
print("our rule:   ", meeting(TurnToken(), no_second_points))

# %% [markdown]
# Rules can be swapped on a running hub, too, by assigning a new list to `hub.rules`.
#
# ## Why is it stuck?
#
# To write a letter an agent needs both the pen and the paper. Each is a token. Ada takes the
# pen first, and Bo the paper. Both are polite: they wait their turn, and give everything back.
#
# **Predict.** How many letters get written?


# %%
def writer(name, hub, tools):
    for tool in tools:
        while not tool.acquire(name):
            yield
        yield  # picking it up takes a moment
    hub.change(name, "letters", hub.state["letters"] + 1)
    for tool in tools:
        tool.release(name)


pen, paper = TurnToken(name="pen"), TurnToken(name="paper")
office = Hub(rules=[pen, paper], state={"letters": 0})
unfinished = run([writer("ada", office, [pen, paper]), writer("bo", office, [paper, pen])], ticks=6)
print(unfinished, "unfinished;", office.state)

# %% [markdown]
# <details><summary>Answer</summary>
#
# None, and there is no error either. Try to see why before you read on.
#
# </details>
#
# Reading either agent's code will not help, because each works perfectly alone. The fault lies
# between them, so ask the one party that sees both. Who holds what, and who was last refused what?

# %%
print("held:  ", {tool.name: tool.held_by for tool in [pen, paper]})
print("wanted:", {event.agent: event.topic for event in office.log if event.kind == "refusal"})
mt.watch_hub(office)

# %% [markdown]
# Ada waits for the paper, which Bo holds; Bo waits for the pen, which Ada holds. A cycle of waiting
# is a **deadlock**, and it never ends. Drag the viewer's slider back, to find the event after which
# it could not be avoided. It comes before the first refusal.
#
# ```mermaid
# flowchart LR
#     accTitle: A deadlock is a cycle
#     accDescr: Ada waits for the paper, which is held by Bo, who waits for the pen, which is held by Ada.
#     ada(["Ada"]) -- "waits for" --> paper["Paper"] -- "is held by" --> bo(["Bo"])
#     bo -- "waits for" --> pen["Pen"] -- "is held by" --> ada
# ```
#
# One solution is for everybody to take tokens in the same order, but then every agent ever written
# must know that order. The environment has a solution of its own: make the pen and the paper *one*
# token. (Acquiring a token that you hold already succeeds.)

# %%
desk = TurnToken(name="desk")  # stands for the pen, and for the paper too
study = Hub(rules=[desk], state={"letters": 0})
unfinished = run([writer("ada", study, [desk, desk]), writer("bo", study, [desk, desk])], ticks=6)
print(unfinished, "unfinished;", study.state)

# %% [markdown]
# The price is that nobody can use the pen while somebody else only needs paper. Deadlock is one of
# four usual answers to "why is it stuck?", and the viewer looks for them all:
#
# | What you see | What happened |
# | :-- | :-- |
# | a cycle of waiting | a deadlock |
# | everybody waits for one agent | it ended without releasing; use `try` and `finally` |
# | a message that nobody received | a misspelt topic, or a subscriber that came too late |
# | an error in a handler | a subscriber failed, so its reply was never sent |
#
# <details><summary>The mathematics</summary>
#
# Suppose that each token has at most one holder, and that an agent waits for one token at a time.
# Suppose also that an agent which gets all its tokens finishes, and releases them. The **wait-for
# graph** has a node for each agent, and an edge $i \to j$ if $i$ waits for a token that $j$ holds.
# So at most one edge leaves each node.
#
# **A deadlock is a cycle.** Follow the edges from any agent. There are finitely many agents, so the
# path either stops or enters a cycle. If it stops, the agent at its end is not blocked, and can go
# on. If there is a cycle, each agent on it can go on only after the next one has, so none can be
# first. They wait for ever, and so does every agent whose path leads to them.
#
# **Why one order prevents it.** Number the tokens, and let every agent take the ones that it needs
# in increasing order. Suppose that there were a cycle $i_1 \to i_2 \to \dots \to i_k \to i_1$, in
# which $i_m$ waits for token number $w_m$. Agent $i_2$ holds $w_1$ and waits for $w_2$, so
# $w_1 < w_2$. Going round the cycle gives
#
# $$w_1 < w_2 < \dots < w_k < w_1,$$
#
# which is impossible. So there is never a cycle, and some agent can always go on.
#
# </details>
#
# ## The price of one hub
#
# Ten agents that talk directly need $10 \times 9 / 2 = 45$ connections. With a hub they need 10.
# But every message now depends on one more machine, a **single point of failure**.
#
# **Predict.** Each machine, the hub included, is broken on 5% of days. How many more messages are
# lost with a hub? And on how many days can nobody reach anybody?

# %%
rng = np.random.default_rng(0)
days, n = 100_000, 10
agents_up = (rng.random((days, n)) > 0.05).sum(axis=1)
hub_up, spare_up = rng.random((2, days)) > 0.05
direct = agents_up * (agents_up - 1) / (n * (n - 1))  # each day's share of pairs that can talk

for design, share in [
    ("direct", direct),
    ("one hub", direct * hub_up),
    ("hub and spare", direct * (hub_up | spare_up)),
]:
    print(f"{design:14} {share.mean():.0%} arrive; blackout on {(share == 0).mean():.1%} of days")

# %% [markdown]
# <details><summary>Answer</summary>
#
# Not many more: $0.95^3 \approx 86\%$ arrive, instead of $0.95^2 \approx 90\%$. But the losses all
# come together. A **blackout**, a day on which no message arrives, goes from practically never to
# one day in twenty.
#
# </details>
#
# A spare hub removes most of that loss, if it fails independently and knows the state. That is a
# second use for the log: since the state changes only through the hub, replaying the changes
# rebuilds it.

# %%
spare = Hub(rules=[first_come], state=TASKS)
for event in board.log:
    if event.kind == "change":
        spare.change(event.agent, event.topic, event.content)
spare.state

# %% [markdown]
# ## Agent or environment?
#
# "At most two messages each" could be written into the agents instead, as a limit that they set for
# themselves. Let us try it both ways, with one agent that was written by somebody else.


# %%
def messages_sent(rules):
    hub = Hub(rules)
    wants = {"ada": 2, "bo": 2, "stranger": 50}  # Ada and Bo limit themselves
    sent = dict.fromkeys(wants, 0)
    for name, count in wants.items():
        for _ in range(count):
            if hub.publish(name, "chat"):
                sent[name] += 1
    return sent


print("no rule:", messages_sent([]))
print("a rule: ", messages_sent([Quota(2)]))

# %% [markdown]
# A learning agent is always like that stranger. It will do whatever pays and is not prevented. So
# ask of each piece of logic: **must it hold even if an agent is selfish, broken or replaced?** If
# so, it belongs to the environment. If it is a way of doing well, which two agents might reasonably
# do differently, it belongs to the agent, and putting it in the environment leaves nothing to
# learn.
#
# **Decide.** Where does each of these go?
#
# 1. A task has at most one owner.
# 2. Take the shortest task first.
# 3. Nobody sees another player's cards.
# 4. After a refusal, wait a little before trying again.
# 5. A token held for a minute is taken back.
#
# <details><summary>Answer</summary>
#
# 1, 3 and 5 are the environment's. The first needs a check and a write in one step, the third
# cannot depend on trust, and the fifth is for exactly the case in which the agent has crashed. 2
# and 4 are strategies, and the agent's. But if quick retries could overload the hub, the
# environment needs a quota as well: agents choose how to behave, and the environment limits the
# harm.
#
# </details>
#
# ## Recap
#
# - An environment routes messages, holds the shared state and enforces the rules.
# - Publishers and subscribers know topics, not each other. A queue keeps messages in order, and one
#   subscriber's exception must not stop the others' messages.
# - The state changes only through the hub, so a check and a write are one step, and the log is
#   complete.
# - A rule is `rule(action, state)`, giving a reason or `None`. Swapping it changes no agent.
# - When a system is stuck, ask the environment who holds what and who wants what.
# - A hub needs fewer connections, but is a single point of failure.
#
# **Further reading.** Eugster and others, [*The Many Faces of
# Publish/Subscribe*](https://doi.org/10.1145/857076.857078) (2003). Coffman, Elphick and Shoshani,
# [*System Deadlocks*](https://doi.org/10.1145/356586.356588) (1971). To read the hub's own source,
# run `Hub??` in a cell.
