"""The card table and a live training picture, in the real JupyterLab."""

from playwright.sync_api import expect

TABLE = """import marl_teach as mt

class Stacked(mt.envs.LeducPoker):
    def reset(self, seed=None, options=None):
        super().reset(seed, {"deal": ["Js", "Kh", "Qs"]})

mt.play(Stacked(), lambda observation, agent: 1)"""


def test_the_other_card_appears_only_at_the_showdown(lab):
    page = lab.run(TABLE, "result = mt.learn.q_learning(mt.envs.Nim(), 2000)")
    expect(page.locator(".jp-Notebook .jp-Cell").nth(1).locator("img:visible")).to_have_count(1)
    table = page.locator(".jp-Notebook .mt-play")
    table.locator('[role="button"][aria-label*="Bet: pay 2"]').first.click()
    expect(table).to_contain_text("pot 6")
    expect(table.get_by_role("status")).to_contain_text("player_1 chose “call”")
    assert "♥" not in table.inner_html() and "king" not in table.inner_html()
    expect(table).not_to_have_attribute("aria-busy", "true")
    table.locator('[role="button"][data-action="1"]').first.click()
    expect(table).to_contain_text("Showdown: player_1 wins 3")
    expect(table).to_contain_text("♥")
