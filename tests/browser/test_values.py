"""Soccer and its values, in the real JupyterLab."""

from playwright.sync_api import expect

PLAY = """import marl_teach as mt
mt.play(mt.envs.Soccer(), lambda observation, agent: 4, seed=1)"""
VALUES = """soccer = mt.envs.Soccer()
solved = mt.learn.value_iteration(soccer, tolerance=0.01, show=False)
soccer.reset(options={"state": (2, 1, 1, 3, 0)})
mt.watch_values(solved, start=0)"""


def test_a_click_moves_a_player_and_the_scrubber_moves_through_the_sweeps(lab):
    page = lab.run(PLAY, VALUES)
    pitch, values = page.locator(".jp-Notebook .mt-play"), page.locator(".jp-Notebook .mt-values")
    pitch.locator('.mt-scene [role="button"][aria-label="right"]').click()
    expect(pitch.get_by_role("status")).to_contain_text("player_1 chose “stand”")

    expect(values.get_by_role("status")).to_contain_text("Before the first sweep")
    expect(values).not_to_contain_text("1.00")
    values.get_by_role("button", name="Forward").click()
    expect(values.get_by_role("status")).to_contain_text("Sweep 1:")
    expect(values).to_contain_text("1.00")
    values.get_by_role("slider").press("End")
    expect(values.locator(".mt-scene")).to_contain_text("65%")
