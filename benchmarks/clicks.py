"""From a click to the painted move, in the real JupyterLab."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.lab import Lab

# Click a free square; stop the clock one frame after the frame in which its mark is first drawn.
TIME_A_CLICK = """async viewer => {
    const marks = () => viewer.querySelectorAll('[stroke*="blue"], [fill*="blue"]').length;
    const frame = () => new Promise(requestAnimationFrame);
    const [before, start] = [marks(), performance.now()];
    viewer.querySelector("[data-action]").dispatchEvent(new MouseEvent("click", {bubbles: true}));
    while (marks() === before) await frame();
    await frame();
    return performance.now() - start;
}"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Lab(folder) as lab:
        for game, agent in [("TicTacToe", "RuleBased"), ("ConnectFour", "AlphaBeta")]:
            page = lab.run(
                f"import marl_teach as mt\nmt.play(mt.envs.{game}(), mt.agents.{agent}())"
            )
            viewer, waits = page.locator(".mt-play"), []
            while len(waits) < 30:
                page.wait_for_selector(".mt-play:not([aria-busy]) .mt-scene")
                page.wait_for_timeout(300)
                if viewer.locator("[data-action]").count():
                    waits.append(viewer.evaluate(TIME_A_CLICK))
                else:
                    viewer.get_by_role("button", name="New game").click()
            print(f"{game}: median {statistics.median(waits):.0f} ms (target 100 ms)")
