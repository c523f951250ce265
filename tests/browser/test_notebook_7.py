"""The course in Notebook 7, which `jupyter notebook` opens."""

import shutil
import sys

import pytest
from playwright.sync_api import expect

from marl_teach.commands.start import OFFLINE, SETTINGS
from tests.course import ROOT
from tests.lab import Lab

COMMAND = [sys.executable, "-m", "notebook", *OFFLINE]
COMMAND += [f"--JupyterNotebookApp.app_settings_dir={SETTINGS}"]
COMMAND += ["--JupyterNotebookApp.expose_app_in_browser=True"]


@pytest.mark.extras
@pytest.mark.main_job
def test_the_first_lesson_opens_and_a_move_can_be_clicked(lab, tmp_path):
    shutil.copy(ROOT / "notebooks/00_start_here.ipynb", tmp_path)
    with Lab(tmp_path, COMMAND, lab.browser) as server, lab.browser.new_context() as window:
        page = server.page = window.new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{server.url}/notebooks/00_start_here.ipynb?token={server.token}")
        page.wait_for_function(
            "!!window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        )
        assert page.evaluate("jupyterapp.name") == "Jupyter Notebook"
        server.wait_until_idle()
        for _ in range(3):
            server.command_run("notebook:run-cell-and-select-next")
        expect(page.get_by_text("KIT_SOURCE").first).to_be_hidden()
        board = page.locator(".mt-play")
        board.locator('[role="button"][data-action="4"]').click()
        expect(board.locator("[data-action]")).to_have_count(7)
        expect(board.get_by_role("status")).to_contain_text("Your turn")
