"""Edits reach the disk, a viewer shares the keyboard fairly, and a saved viewer can be seen."""

import time

import nbformat
import pytest
from playwright.sync_api import expect

NOTEBOOK = "jupyterapp.shell.currentWidget"
CELLS = f"[...{NOTEBOOK}.model.cells].map(cell => [cell.type, cell.sharedModel.source])"
# Everything that edits a notebook in JupyterLab's command mode, and some keys that lead there.
HARMFUL = ["x", "m", "r", "a", "b", "d", "d", "v", "z", "1", "Shift+M", "ArrowDown", "j", "7"]
HARMFUL += ["Control+z", "Control+Backspace", "Control+Shift+ArrowUp", "Control+a", "0", "0"]


@pytest.mark.main_job
def test_an_edit_is_saved_without_being_asked(lab):
    page = lab.run("answer = 0")
    file = lab.folder / page.evaluate(f"{NOTEBOOK}.context.path")
    page.locator(".jp-Notebook .cm-content").first.fill("answer = 42")
    deadline = time.monotonic() + 60  # left to itself, JupyterLab would wait twice as long
    while "42" not in nbformat.read(file, 4).cells[0].source and time.monotonic() < deadline:
        page.wait_for_timeout(250)
    assert nbformat.read(file, 4).cells[0].source == "answer = 42"


def test_no_key_in_a_viewer_edits_the_notebook_but_it_can_be_saved_and_run(lab):
    page = lab.run(
        "import marl_teach as mt",
        "mt.explore_market(mt.envs.Market(rounds=2), seat='buyer_2')",
        "'the next cell'",
    )
    viewer = page.locator(".mt-market")
    expect(viewer.get_by_role("status")).to_contain_text("Your turn")
    page.evaluate("""() => {
        window.done = [];
        jupyterapp.commands.commandExecuted.connect((_, { id, result }) => result.then(
            () => done.push(id)));
    }""")
    before = page.evaluate(CELLS)
    controls = ["[data-action]", "button:visible", "[type=checkbox]", "[role=spinbutton]"]
    for control in [viewer, *(viewer.locator(each).first for each in controls)]:
        lab.wait_until_saved()
        control.focus()
        for key in [*HARMFUL, "Control+s"]:
            page.keyboard.press(key)
        page.wait_for_function("done.length")
        assert page.evaluate("done.splice(0)") == ["docmanager:save"]
        expect(control).to_be_focused()
    assert page.evaluate(CELLS) == before

    prompt = page.locator(".jp-InputPrompt").nth(1)
    for count, control, key in [
        (4, controls[-1], "Control+Enter"),
        (5, controls[0], "Shift+Enter"),
    ]:
        viewer.locator(control).first.press(key)
        expect(prompt).to_have_text(f"[{count}]:")
    assert page.evaluate(f"{NOTEBOOK}.content.activeCellIndex") == 2

    viewer.get_by_role("button", name="Leave the seat").click()  # which then disappears
    expect(viewer).to_be_focused()


def test_a_reopened_notebook_shows_a_still_of_each_viewer(lab):
    page = lab.run(
        "import marl_teach as mt",
        "display(mt.watch_hub(mt.envs.Hub()), mt.explore_game('stag_hunt', None))",
    )
    stills = page.locator(".jp-OutputArea img:visible")
    expect(page.locator(".mt:visible")).to_have_count(2)
    expect(stills).to_have_count(0)
    lab.wait_until_saved()
    lab.open(page.evaluate(f"{NOTEBOOK}.context.path"))
    errors = page.get_by_text("model not found")
    expect(errors).to_have_count(2)
    expect(errors.locator("visible=true")).to_have_count(0)
    expect(stills).to_have_count(2)
