import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect


def test_a_chart_follows_the_theme_without_being_run_again(lab):
    page = lab.run("from marl_teach.drawing.plots import chart\nchart()[0]")
    picture = page.locator(".jp-OutputArea img:visible")
    for dark in (False, True):
        lab.set_dark(dark)
        expect(picture).to_have_count(1)
        pixels = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("L"))
        assert (pixels.mean() < 60) if dark else (pixels.mean() > 200)
