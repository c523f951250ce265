"""A 1,000-step replay of spread in the real JupyterLab: time to open, size, and frame rate."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.lab import KERNEL, Lab

NOTEBOOK = "jupyterapp.shell.currentWidget.content"
RECORD = "import marl_teach as mt\nepisode = mt.record(mt.envs.Spread(max_cycles=1000))"

# Runs the last cell. Returns the milliseconds until it is painted, and the bytes received.
OPEN = f"""async () => {{
    let bytes = 0;
    const weigh = (_, message) => (bytes += JSON.stringify(message).length);
    {KERNEL}.iopubMessage.connect(weigh);
    const old = document.querySelector(".mt-watch"), began = performance.now();
    const run = jupyterapp.commands.execute("notebook:run-cell");
    const shown = () => document.querySelector(".mt-watch:has(.mt-scene circle)");
    // Polling on every frame would keep the browser painting, and take time from the kernel.
    await new Promise((done) => {{
        const watcher = new MutationObserver(() => shown() && shown() !== old && done(watcher));
        watcher.observe(document.body, {{childList: true, subtree: true}});
    }}).then((watcher) => watcher.disconnect());
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    const took = performance.now() - began;
    await run;
    {KERNEL}.iopubMessage.disconnect(weigh);
    return [took, bytes];
}}"""

# Plays for four seconds. Returns the frames painted a second, and the calls made to the kernel.
PLAY = f"""async () => {{
    let calls = 0, frames = 0;
    {KERNEL}.anyMessage.connect((_, {{direction}}) => (calls += direction === "send"));
    const toggle = document.querySelector(".mt-watch .mt-toggle"), began = performance.now();
    toggle.click();
    for (; performance.now() - began < 4000; frames++) await new Promise(requestAnimationFrame);
    toggle.click();
    return [frames / 4, calls];
}}"""


def main():
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        page = lab.run(RECORD, "pass", height=1000)
        page.evaluate(f"{NOTEBOOK}.activeCellIndex = 1")
        page.evaluate(f"{NOTEBOOK}.activeCell.model.sharedModel.setSource('mt.watch(episode)')")
        times, sizes = zip(*(page.evaluate(OPEN) for _ in range(5)), strict=True)
        print(f"Opens in {statistics.median(times) / 1000:.2f} s, median of 5 (target within 1)")
        print(f"The first, which also loads the widget libraries, in {times[0] / 1000:.2f} s")
        print(f"Sends {max(sizes) / 1e6:.2f} MB (target under 1)")
        for label, speed in [("normal speed", "1×"), ("8x, with a particle picked", "8×")]:
            page.get_by_label("Speed").select_option(speed)
            rate, calls = page.evaluate(PLAY)
            print(f"At {label}: {rate:.0f} frames/s (target 60), {calls} kernel calls (target 0)")
            page.get_by_label("Observation").select_option("agent_0")


if __name__ == "__main__":
    main()
