"""The real JupyterLab in a headless Chromium, with nothing leaving the machine.

    with Lab(folder) as lab:
        page = lab.run("import marl_teach as mt", "mt.play(mt.envs.TicTacToe())")
        page.locator('[data-action="4"]').click()

For Firefox, set MARL_TEACH_BROWSER to it, where loopback is the only network: see .ci/browsers.
To look at a notebook: python -m tests.lab notebooks/01_aec_loop.ipynb FOLDER [dark] [narrow]
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import nbformat
import psutil
from playwright.sync_api import expect, sync_playwright

from marl_teach.commands.authoring import METADATA
from marl_teach.commands.start import OFFLINE

NO_BROWSER = (
    "The browser tests need Chromium or Chrome. Install one (on Debian: apt install chromium; "
    "elsewhere: https://www.google.com/chrome), or set MARL_TEACH_BROWSER to its path."
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.update.disabledForTesting": True,
}
KERNEL = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
expect.set_options(timeout=30_000)


def find_browser():
    places = [
        os.environ.get("MARL_TEACH_BROWSER", ""),
        *["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"],
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        *[
            os.path.join(os.environ.get(root, ""), "Google", "Chrome", "Application", "chrome.exe")
            for root in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
        ],
    ]
    return next(filter(None, map(shutil.which, places)), None)


def launch(playwright, path):
    if "firefox" not in Path(path).name.lower():
        return playwright.chromium.launch(executable_path=path, args=QUIET)
    # This channel drives an ordinary Firefox, by WebDriver BiDi, and not Playwright's own build.
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=QUIET_FIREFOX
    )


class Lab:
    def __init__(
        self, folder, command=(sys.executable, "-m", "jupyterlab", *OFFLINE), browser=None
    ):
        self.folder, self.command, self.browser = Path(folder), command, browser
        self.token = secrets.token_hex(8)
        self.page, self.dark = None, False

    def __enter__(self):
        with ExitStack() as stack:
            self._start_server(Path(stack.enter_context(tempfile.TemporaryDirectory())), stack)
            if self.browser is None:
                self.browser = launch(stack.enter_context(sync_playwright()), find_browser())
                stack.callback(self.browser.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._stack.close()

    def _start_server(self, scratch, stack):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        own = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
        options = ["--no-browser", "--ip=127.0.0.1", f"--port={port}", "--allow-root"]
        options += ["--ServerApp.port_retries=0", f"--IdentityProvider.token={self.token}"]
        server = psutil.Popen(
            [*self.command, *options, "--LabApp.expose_app_in_browser=True"],
            cwd=self.folder,
            env=os.environ | {name: str(scratch / name) for name in own},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context((scratch / "log").open("wb")),
            stderr=subprocess.STDOUT,
        )
        stack.callback(_kill, server)
        deadline = time.monotonic() + 180
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.1)
        raise RuntimeError((scratch / "log").read_text(encoding="utf-8"))

    def run(self, *cells, **options):
        """Open a new notebook with these code cells, run it, and return the page."""
        name = f"{secrets.token_hex(4)}.ipynb"
        cells = [nbformat.v4.new_code_cell(cell) for cell in cells]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=METADATA), self.folder / name)
        self.open(name, **options)
        self.run_all()
        return self.page

    def open(self, name, dark=False, width=1200, height=1400):
        """Open a notebook in the folder. One page serves them all: JupyterLab is slow to load."""
        if self.page is None:
            self.page = self.browser.new_page()
            self.page.set_default_timeout(120_000)
            self.page.goto(f"{self.url}/lab/workspaces/{self.token}?token={self.token}")
            self.page.wait_for_function("window.jupyterapp")
            self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        self.close_notebooks()
        self.page.set_viewport_size({"width": width, "height": height})
        self.set_dark(dark)
        self.command_run("docmanager:open", path=name)
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget?.context?.isReady"
            " && jupyterapp.shell.currentWidget.sessionContext.session?.kernel"
        )
        self.wait_until_idle()
        return self.page

    def set_dark(self, dark):
        if dark != self.dark:
            theme = "JupyterLab Dark" if dark else "JupyterLab Light"
            self.command_run("apputils:change-theme", theme=theme)
            self.page.wait_for_selector(f'body[data-jp-theme-name="{theme}"]', state="attached")
            self.page.wait_for_selector("#jupyterlab-splash", state="detached")
            self.dark = dark

    def command_run(self, command, **args):
        self.page.evaluate(
            "async ([c, a]) => { await jupyterapp.commands.execute(c, a) }", [command, args]
        )

    def wait_until_idle(self):
        ready = f"{KERNEL}.connectionStatus === 'connected' && {KERNEL}.status === 'idle'"
        self.page.wait_for_function(ready)

    def run_all(self):
        self.command_run("notebook:run-all-cells")
        self.wait_until_idle()

    def wait_until_saved(self):
        """The notebook saves itself. To ask as well, at that very moment, would raise a dialog."""
        self.page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")

    def restart_kernel(self):
        self.page.evaluate(f"async () => {{ await {KERNEL}.restart() }}")
        self.wait_until_idle()

    def close_notebooks(self):
        if self.page is not None:
            # Under load, two autosaves can overlap and raise "File Changed". Left open, that dialog
            # keeps the focus, and no later notebook becomes the current one.
            self.page.evaluate("""async () => {
                document.querySelector(".jp-Dialog .jp-mod-reject")?.click();
                for (const tab of [...jupyterapp.shell.widgets("main")]) {
                    if (!tab.context) continue;
                    await tab.sessionContext?.shutdown();
                    tab.dispose();
                }
            }""")

    def screenshots(self, stem):
        """Save the open notebook, top to bottom, as STEM-00.png, STEM-01.png and so on."""
        scroller = self.page.locator(".jp-Notebook .jp-WindowedPanel-outer")
        # After Run All, JupyterLab goes on scrolling to the last cell until it is given another.
        self.page.evaluate("jupyterapp.shell.currentWidget.content.scrollToItem(0)")
        scroller.evaluate("node => node.scrollTop = 0")
        for number in range(60):
            self.page.wait_for_timeout(900)
            scroller.screenshot(path=f"{stem}-{number:02}.png")
            if not scroller.evaluate(
                "n => { const top = n.scrollTop; n.scrollTop += n.clientHeight - 60;"
                " return n.scrollTop > top + 100 }"
            ):
                break


def _kill(server):
    family = [server, *server.children(recursive=True)] if server.poll() is None else []
    for process in family:
        if process.is_running():
            process.kill()
    psutil.wait_procs(family, timeout=10)


if __name__ == "__main__":
    source, out, *flags = sys.argv[1:]
    source = Path(source)
    Path(out).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        shutil.copy(source, folder)
        lab.open(source.name, "dark" in flags, 520 if "narrow" in flags else 1100, 1900)
        lab.run_all()
        lab.screenshots(Path(out, "-".join([source.parent.name, source.stem, *flags])))
