"""The doctor's report in a notebook: a card for each finding, and the loop opened at its step."""

from html import escape

import ipywidgets

from marl_teach.doctor.findings import Report
from marl_teach.viewers.base import Viewer, script, show
from marl_teach.viewers.step_through import step_through

HANG_SECONDS = 1.0  # seconds; the doctor has already waited properly for a step that hangs


class ReportViewer(Viewer):
    """The cards. `page` holds them, and under them the `step_through` of the chosen finding."""

    _esm = script("report")

    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report
        self.page = ipywidgets.VBox([self])
        cards = [
            {
                "kind": finding.kind,
                "certain": finding.certain,
                "summary": finding.summary,
                "details": list(finding.details.items()),
                "step": None if finding.seed is None else finding.step,
            }
            for finding in report.findings
        ]
        self.view = {
            "verdict": f"{report.verdict}.",
            "tone": "error" if not report.healthy else "bad" if cards else "good",
            "cards": cards,
            "traits": report.traits["summary"] if report.traits else "",
            "coverage": report.coverage,
        }

    def on_open(self, index: int) -> bool:
        """Step through a finding under the cards, in place of the one before."""
        finding = self._report.findings[index]
        options = {"patience": HANG_SECONDS} if finding.kind == "step-hangs" else {}
        earlier = self.page.children[1:]
        self.page.children = [self, step_through(finding, **options)]  # type: ignore[arg-type]
        for viewer in earlier:
            viewer.close()
        return True


def show_report(report: Report) -> None:
    """Display the widget, along with the same words for places where widgets do not run."""
    text = f'<pre style="white-space:pre-wrap">{escape(str(report))}</pre>'
    show(ReportViewer(report).page, {"text/plain": str(report), "text/html": text}, text)
