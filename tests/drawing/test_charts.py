"""Charts and painted scenes in any script and either theme."""

import colorsys
import os
import re
import warnings

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.font_manager import fontManager

from marl_teach.drawing import AGENT_COLORS, COLORS, Scene, Text, paint
from marl_teach.drawing.pictures import darkened
from marl_teach.drawing.plots import chart
from marl_teach.viewers.modules import style

needs_font = pytest.mark.skipif(
    not os.environ.get("CI") and not any("CJK" in font.name for font in fontManager.ttflist),
    reason="no Noto CJK font here",
)


@needs_font
def test_every_label_of_a_chart_finds_a_font(caplog):
    figure, axes = chart()
    axes.bar(["合作", "裏切り"], [1, 2], label="협력")
    axes.set(title="囚徒困境 $x^2$", xlabel="行動", ylabel="보상\nreward")
    axes.legend()
    figure.suptitle("标题", weight="bold")
    with warnings.catch_warnings(action="error"):
        figure._repr_png_()
    assert not caplog.records


@needs_font
def test_a_painted_word_is_not_a_row_of_boxes():
    with warnings.catch_warnings(action="error"):
        cat, dog = (paint(Scene([Text(0, 0, word)], (-1, -1, 1, 1))) for word in "猫犬")
        assert (cat != dog).any() and (paint("가") != paint("나")).any()


@pytest.mark.parametrize("name", AGENT_COLORS)
def test_a_colour_keeps_its_hue_on_a_dark_page(name):
    light = np.array(to_rgb(COLORS[name]))
    dark = darkened(np.round(255 * light)) / 255
    assert colorsys.rgb_to_hls(*dark)[0] == pytest.approx(colorsys.rgb_to_hls(*light)[0], abs=0.01)


def test_red_is_red_and_the_page_agrees_with_the_palette():
    for name in AGENT_COLORS:
        assert f"--mt-{name}: {COLORS[name]};" in style()
    for red in re.findall(r"--mt-red: (#\w+)", style()):
        degrees = 360 * colorsys.rgb_to_hls(*to_rgb(red))[0]
        assert min(degrees, 360 - degrees) < 10
