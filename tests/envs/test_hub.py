import copy
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from marl_teach.envs import Hub, Quota, TurnToken
from marl_teach.envs import hub as hub_module


def listen(hub, agent, topic="chat"):
    heard = []
    hub.subscribe(agent, topic, lambda message: heard.append(message.content))
    return heard


def test_a_message_reaches_the_topics_other_subscribers():
    hub = Hub()
    ada, bo, cy = listen(hub, "ada"), listen(hub, "bo"), listen(hub, "cy", "news")
    assert hub.publish("ada", "chat", 1)
    hub.unsubscribe("bo", "chat")
    hub.publish("cy", "chat", 2)
    assert (ada, bo, cy) == ([2], [1], [])
    kinds = [event.kind for event in hub.log[3:]]
    assert kinds == ["publish", "delivery", "unsubscribe", "publish", "delivery"]


def test_subscribing_again_replaces_the_handler():
    hub = Hub()
    old, new = listen(hub, "bo"), listen(hub, "bo")
    hub.publish("ada", "chat", 1)
    assert (old, new, hub.subscribers) == ([], [1], {"chat": ["bo"]})


@given(st.lists(st.sets(st.sampled_from(["replies", "raises"])), min_size=1, max_size=5))
def test_everybody_hears_everything_in_the_order_published(habits):
    hub, heard = Hub(), {str(n): [] for n in range(len(habits))}
    for name, habit in zip(heard, habits, strict=True):

        def handle(message, name=name, habit=habit):
            heard[name].append(message.content)
            if "replies" in habit and len(message.content) < 3:
                hub.publish(name, "chat", message.content + name)
            if "raises" in habit:
                raise KeyError(name)

        hub.subscribe(name, "chat", handle)
    hub.publish("outsider", "chat", "?")
    published = [event for event in hub.log if event.kind == "publish"]
    for name, habit in zip(heard, habits, strict=True):
        assert heard[name] == [event.content for event in published if event.agent != name]
        errors = [event for event in hub.log if event.kind == "error" and event.agent == name]
        assert len(errors) == len(heard[name]) * ("raises" in habit)


def test_a_subscribers_error_is_reported(caplog):
    hub = Hub()
    hub.subscribe("bo", "chat", lambda message: 1 / 0)
    hub.publish("ada", "chat")
    assert "bo raised ZeroDivisionError" in caplog.text


def test_an_interrupt_loses_no_mail():
    def interrupt(message):
        if message.content == 1:
            raise KeyboardInterrupt

    hub = Hub()
    hub.subscribe("bo", "chat", interrupt)
    cy = listen(hub, "cy")
    with pytest.raises(KeyboardInterrupt):
        hub.publish("ada", "chat", 1)
    hub.publish("ada", "chat", 2)
    assert cy == [1, 2]


def test_an_endless_exchange_is_stopped_and_the_hub_still_works(monkeypatch):
    monkeypatch.setattr(hub_module, "MAX_CHAIN", 50)
    hub = Hub()
    for name in "ab":
        hub.subscribe(name, "echo", lambda message, name=name: hub.publish(name, "echo"))
    with pytest.raises(RuntimeError, match="answer each other for ever"):
        hub.publish("a", "echo")
    heard = listen(hub, "c")
    hub.publish("a", "chat", 1)
    assert heard == [1]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda state: state.update(x=1),
        lambda state: state.pop("board"),
        lambda state: state["board"].__setitem__("todo", []),
        lambda state: state["board"]["todo"].append("x"),
        lambda state: state["pair"][0].clear(),
    ],
)
def test_state_cannot_be_changed_around_the_hub(tamper):
    start = {"board": {"todo": ["a"]}, "pair": ([1], {2})}
    hub = Hub(state=start)
    for each in [hub, copy.deepcopy(hub), pickle.loads(pickle.dumps(hub))]:
        with pytest.raises(TypeError, match="hub.change"):
            tamper(each.state)
        assert each.state == start


def test_the_hub_keeps_its_own_copy():
    @dataclasses.dataclass(frozen=True)
    class Parcel:
        items: list

    hub, items, array = Hub(), [1], np.zeros(2)
    hub.change("ada", "things", [items, array, Parcel(items)])
    items.append(2)
    array[0] = 5
    kept, numbers, parcel = hub.state["things"]
    assert kept == parcel.items == [1] and not numbers.any() and not numbers.flags.writeable
    with pytest.raises(TypeError, match="plain data"):
        hub.publish("ada", "chat", object())


def test_a_refusal_names_its_rule_and_changes_nothing():
    def never(action, state):
        return "no"

    hub = Hub([Quota(5), never], {"n": 0})
    heard = listen(hub, "bo")
    for verdict in [hub.publish("ada", "chat", 1), hub.change("ada", "n", 1)]:
        assert not verdict and (verdict.rule, verdict.reason) == ("never", "no")
    assert heard == [] and hub.state == {"n": 0}
    assert [(e.attempt, e.rule) for e in hub.log[1:]] == [("publish", "never"), ("change", "never")]
    hub.rules = []
    assert hub.publish("ada", "chat", 1) and heard == [1]


def test_quota_charges_each_agent_and_only_the_environment_refills_it():
    hub = Hub([Quota(5, cost=2)])
    assert [bool(hub.publish("ada", "chat")) for _ in range(3)] == [True, True, False]
    assert hub.publish("bo", "chat") and not hub.change("bo", "quota of ada", 9)
    hub.override({"quota of ada": 2})
    assert hub.publish("ada", "chat") and hub.state == {"quota of ada": 0, "quota of bo": 3}


def test_the_token_passes_only_by_its_holder():
    token = TurnToken()
    assert token.acquire("A") is True and token.acquire("B") is False
    token.release("B")
    assert token.held_by == ("A",) and token.acquire("A") and not token.acquire("B")
    token.release("A")
    assert token.acquire("B") is True


@given(st.integers(1, 3), st.lists(st.tuples(st.booleans(), st.sampled_from("ABCD"))))
def test_exactly_the_holders_may_publish(holders, calls):
    token, expected = TurnToken(holders=holders), set()
    hub = Hub([token])
    for acquires, agent in calls:
        if acquires:
            expected |= {agent} if len(expected) < holders else set()
            assert token.acquire(agent) == (agent in expected)
        else:
            token.release(agent)
            expected.discard(agent)
        assert {who for who in "ABCD" if hub.publish(who, "chat")} == expected


def test_a_subclass_that_keeps_the_tokens_methods_is_left_alone_and_logs_in_every_hub():
    class Baton(TurnToken):
        def __repr__(self):
            return "the baton"

    baton = Baton()
    hubs = [Hub([baton]), Hub([baton])]
    baton.acquire("ada"), baton.acquire("bo"), baton.release("ada")
    assert not {"acquire", "release"} & set(vars(baton))
    for hub in hubs:
        assert [event.kind for event in hub.log] == ["acquire", "refusal", "release"]


def test_a_token_can_guard_one_topic():
    hub = Hub([TurnToken(topics="stage")])
    assert hub.publish("A", "s") and hub.change("A", "stage", 1) and not hub.publish("A", "stage")


def test_a_bounded_log_keeps_the_latest():
    hub = Hub(log_size=10)
    for n in range(100):
        hub.change("ada", "n", n)
    assert 10 <= len(hub.log) <= 20 and hub.log[-1].content == 99


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Hub(TurnToken()), "rules is a list"),
        (lambda: Hub([TurnToken]), "is a class"),
        (lambda: Hub([3]), "rule\\(action, state\\)"),
        (lambda: Hub(state=[1]), "state is a dict"),
        (lambda: Hub([lambda action, state: True]).publish("a", "b"), "returns None to accept"),
        (lambda: Hub().publish("chat", {"text": "hi"}), "agent's name and then the topic"),
        (lambda: Hub().subscribe("a", "b", []), "handler is a function"),
        (lambda: Hub().override(None), "a dict of changes"),
        (lambda: TurnToken(holders=0), "holders"),
        (lambda: Hub([Quota(3, lambda action: -1)]).publish("a", "b"), "cost"),
    ],
)
def test_mistakes_explain_themselves(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_token_reports_to_its_copied_hub(duplicate):
    hub = Hub([TurnToken()])
    twin = duplicate(hub)
    twin.rules[0].acquire("ada")
    assert [str(event) for event in twin.log] == ["ada acquires token"] and not hub.log
