"""play, step_through and watch, clicked in the real JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

import marl_teach as mt

IMPORTS = "import gymnasium, pettingzoo, marl_teach as mt\nfrom marl_teach import agents, envs"
SCROLLS_SIDEWAYS = """viewer => [...viewer.querySelectorAll("div")].some(
    node => node.scrollWidth > node.clientWidth + 1)"""
DOUBLE_CLICK = """async node => {
    for (const detail of [1, 2])
        await node.dispatchEvent(new MouseEvent("click", {bubbles: true, detail}));
}"""


def viewers(page, kind):
    return page.locator(f".jp-Notebook .mt-{kind}")


def action(viewer, number):
    return viewer.locator(f'[role="button"][data-action="{number}"]')


def press(viewer, name):
    viewer.get_by_role("button", name=name).first.click()


def settle(viewer, text):
    expect(viewer.get_by_role("status")).to_contain_text(text)
    expect(viewer).not_to_have_attribute("aria-busy", "true")


@pytest.mark.main_job
def test_play_a_game_by_mouse_and_keyboard_then_restart_the_kernel(lab):
    page = lab.run(
        IMPORTS,
        "def lowest(observation, agent): return observation['action_mask'].argmax()\n"
        "mt.play(envs.TicTacToe(), lowest)",
        "mt.play(pettingzoo.make('aec', 'classic/connect_four-v3'), agents.AlphaBeta(2))",
    )
    game, four = viewers(page, "play").nth(0), viewers(page, "play").nth(1)
    expect(action(game, 4)).to_have_attribute("aria-label", re.compile("square 4"))
    action(game, 4).click()
    settle(game, "player_2 chose 0. Your turn")
    expect(game.locator("[data-action]")).to_have_count(7)
    page.keyboard.press("2")  # which JupyterLab would take as "make this cell a heading"
    settle(game, "chose 1")
    page.keyboard.press("u")
    expect(game.locator("[data-action]")).to_have_count(7)
    settle(game, "Your turn")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    settle(game, "chose 1")
    expect(action(game, 5)).to_be_focused()  # the cursor stays beside the square just taken
    action(game, 6).click()
    settle(game, "You win!")
    expect(game).to_contain_text("Won 1 · drawn 0 · lost 0")
    expect(game.locator("[data-action]")).to_have_count(0)

    page.keyboard.press("n")
    expect(game.locator("[data-action]")).to_have_count(9)

    game.get_by_label("Opponent", exact=False).first.select_option("Minimax")
    expect(game.locator("[data-action]")).to_have_count(9)
    game.get_by_role("checkbox").check()
    expect(game.locator(".mt-note")).to_have_text(["0.0"] * 9)
    game.get_by_label("You play").select_option("player_2")
    settle(game, "Your turn, player_2")
    expect(game.get_by_label("You play")).to_contain_text("player_2 (O)")
    expect(game.locator("[data-action]")).to_have_count(8)

    mine = four.locator('circle[fill="var(--mt-blue)"]')
    action(four, 3).evaluate(DOUBLE_CLICK)
    settle(four, "player_1 chose")
    expect(mine).to_have_count(1)
    page.wait_for_timeout(300)  # the reply has been seen, so a further click is meant
    action(four, 3).dispatch_event("click", {"detail": 3})
    expect(mine).to_have_count(2)
    expect(four.locator('circle[fill="var(--mt-orange)"]')).to_have_count(2)
    settle(four, "Your turn")

    lab.restart_kernel()
    action(four, 0).click()
    expect(four.get_by_role("status")).to_contain_text("run this cell again")


def test_typing_11_plays_11_and_the_stepper_fits_a_small_laptop(lab):
    page = lab.run(
        IMPORTS,
        "mt.play(pettingzoo.make('aec', 'classic/go-v6', board_size=5), lambda seen, agent: 25)",
        "mt.step_through(envs.ConnectFour(), start=5)",
        width=1366,
        height=768,
    )
    game = viewers(page, "play")
    game.focus()
    page.keyboard.type("11", delay=100)
    expect(action(game, 11)).to_have_count(0)
    settle(game, "chose 25")
    expect(action(game, 1)).to_have_count(1)
    page.keyboard.type("11")
    settle(game, "11 is not a legal action")
    page.keyboard.type("1\n")
    expect(action(game, 1)).to_have_count(0)
    room = page.locator(".jp-Notebook .jp-WindowedPanel-outer").bounding_box()["height"]
    assert viewers(page, "steps").bounding_box()["height"] < room - 100  # the browser's own bars


def test_quick_clicks_all_count_and_a_digit_after_shift_enter_goes_to_the_game(lab):
    page = lab.run(IMPORTS, "mt.play(envs.Commons(), lambda seen, agent: 0)", "'the next cell'")
    game = viewers(page, "play")
    expect(game).to_contain_text("round 0 of 30")
    offset = (
        "node => node.getBoundingClientRect().y - node.closest('.mt').getBoundingClientRect().y"
    )
    before = action(game, 1).evaluate(offset)
    action(game, 1).click(click_count=3)
    expect(game).to_contain_text("Your return: 3")
    assert action(game, 1).evaluate(offset) == pytest.approx(before, abs=1)

    page.keyboard.press("Shift+Enter")
    expect(game).to_contain_text("round 0 of 30")
    expect(page.locator(".jp-Cell").nth(2)).to_be_focused()
    page.keyboard.press("2")
    expect(game).to_contain_text("Your return: 2")
    expect(page.locator(".jp-MarkdownCell")).to_have_count(0)


def test_a_saved_page_replays_with_no_network(lab, tmp_path):
    env = mt.envs.Foraging(max_steps=3)
    env.action_names = ["</script><img src=x>"] * 6
    page, asked = lab.browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(mt.record(env).save_html(tmp_path / "game.html").as_uri())
    expect(page.get_by_role("status")).to_have_text("Step 0 of 3.")
    page.keyboard.press("End")
    expect(page.get_by_role("status")).to_contain_text(re.compile("<img src=x>.*The team scored"))
    assert len(asked) == 1
    page.close()


def test_a_bad_policy_is_explained_and_the_board_stays_usable(lab):
    page = lab.run(
        IMPORTS,
        "def moody(observation, agent):\n"
        "    theirs = observation['observation'][:, :, 1].argmax()\n"
        "    if theirs == 0: raise KeyError('<b>oops</b>')\n"
        "    while theirs == 1: pass\n"
        "    return 2 if theirs == 2 else 0\n"
        "mt.play(envs.TicTacToe(), moody, patience=1)",
        "mt.play(gymnasium.make('Pendulum-v1'), seed=0)",
    )
    game, pendulum = viewers(page, "play").nth(0), viewers(page, "play").nth(1)
    for square, words in [(0, "'<b>oops</b>'"), (1, "line 4 of the cell"), (2, "illegal here")]:
        action(game, square).click()
        settle(game, words)
        expect(game.locator("[data-action]")).to_have_count(9)
    action(game, 4).click()
    settle(game, "chose 0")

    expect(pendulum.locator("img")).to_be_visible()
    expect(pendulum.locator("img")).to_have_css("image-rendering", "auto")  # it is reduced
    pendulum.get_by_role("slider").fill("2")
    press(pendulum, "Take this action")
    expect(pendulum).to_contain_text(re.compile(r"Your return: −\d"))


@pytest.mark.main_job
def test_step_through_goes_forward_back_and_along_a_branch(lab):
    page = lab.run(
        IMPORTS,
        "mt.step_through(envs.TicTacToe(), lambda o, agent: o['action_mask'].argmax())",
    )
    steps = viewers(page, "steps")
    line = steps.locator("[aria-current]")
    for text in ["agent_iter()", "env.last()", "if terminated", "policy(", "env.step(action)"]:
        press(steps, "Forward")
        expect(line).to_contain_text(text)
    expect(steps).to_contain_text("env.agent_selection = 'player_2'")
    press(steps, "Back")
    settle(steps, "Your policy chooses 0 for player_1")
    action(steps, 8).click()
    settle(steps, "step() plays player_1's action")
    expect(action(steps, 0)).to_be_visible()
    expect(action(steps, 8)).to_have_count(0)
    press(steps, "To the end")
    settle(steps, "The episode is over")
    expect(steps).to_contain_text("env.agents = []")
    closing = steps.get_by_role("button", name=re.compile("Go to step.*None"))
    expect(closing).to_have_count(2)
    closing.first.click()
    settle(steps, "step(None) takes")

    page.set_viewport_size({"width": 520, "height": 1400})
    press(steps, "To the start")
    settle(steps, "reset() starts a game")
    assert not steps.evaluate(SCROLLS_SIDEWAYS)


@pytest.mark.main_job
def test_watch_needs_no_kernel(lab):
    page = lab.run(IMPORTS, "mt.watch(mt.find_loss(envs.TicTacToe(), agents.RuleBased()), fps=10)")
    replay = viewers(page, "watch")
    settle(replay, "Step 0 of 7")
    lab.restart_kernel()
    replay.get_by_role("slider").fill("3")
    settle(replay, "Step 3 of 7. player_1 chose")
    press(replay, "Back")
    settle(replay, "Step 2 of 7")
    replay.get_by_label("Speed").select_option("2×")
    press(replay, "Play")
    settle(replay, "player_1 wins")
    expect(replay).to_contain_text(re.compile(r"player_1: \+?1.*player_2: [-−]1"))
    page.keyboard.press("Home")
    settle(replay, "Step 0 of 7")
    page.keyboard.press("p")
    settle(replay, "player_1 wins")


@pytest.mark.main_job
def test_a_check_shows_its_feedback_once_and_survives_an_endless_loop(lab):
    page = lab.run(
        IMPORTS,
        "def unbeatable_policy(o, agent): return o['action_mask'].argmax()\n"
        "mt.check(unbeatable_policy)",
        "def legal_moves(observation):\n    while True: print('again')\nmt.check(legal_moves)",
        "print('still', 'alive')",
    )
    expect(page.get_by_text("unbeatable_policy: 0 of 5 points")).to_have_count(1)
    expect(viewers(page, "watch")).to_have_count(1)
    expect(page.get_by_text("Stopped after 8 s")).to_contain_text("line 2 of the cell")
    expect(page.get_by_text("still alive")).to_be_visible()


def test_a_reopened_notebook_says_how_to_wake_its_viewer(lab):
    page = lab.run(IMPORTS, "mt.play(envs.TicTacToe())")
    note = page.get_by_text("This viewer is not running")
    expect(viewers(page, "play")).to_be_visible()
    expect(note).to_be_hidden()
    lab.wait_until_saved()
    lab.open(page.evaluate("jupyterapp.shell.currentWidget.context.path"))
    expect(note).to_be_visible()
    lab.run_all()
    expect(action(viewers(page, "play"), 4)).to_be_visible()
    expect(note).to_be_hidden()


def test_actions_that_share_a_name_with_a_drawn_one_get_no_buttons(lab):
    page = lab.run("import marl_teach as mt", "mt.play(mt.envs.Signalling(), seat='receiver')")
    expect(page.locator('svg [data-action="0"]')).to_be_visible()
    expect(page.locator("button[data-action]")).to_have_count(0)
    page.locator('svg [data-action="0"]').click()
    expect(page.locator('svg [data-action="4"]')).to_be_visible()
