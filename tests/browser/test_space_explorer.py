from playwright.sync_api import expect


def test_a_learner_samples_a_space_and_mends_a_value(lab):
    page = lab.run(
        "import marl_teach as mt\nfrom gymnasium.spaces import Box, Dict, Discrete\n"
        "mt.explore_space(Dict({'<i>x</i>': Box(0, 1, (2,)), 'n': Discrete(3)}), {'n': 7})"
    )
    viewer = page.locator(".mt-space")
    status, box = viewer.get_by_role("status"), viewer.get_by_label("A value to test")
    expect(status).to_contain_text("lacks the key '<i>x</i>'")
    expect(viewer.locator(".mt-verdict")).to_have_text(["✘ missing", "✘ does not fit"])

    for text, reply in [
        ("{'n': 2, '<i>x</i>': np.zeros(2)}", "float64"),
        ("{'n': 2,", "not a whole Python value"),
        ("{'n': 2, '<i>x</i>': np.zeros(2)}", "float64"),
        ("{'n': 2, '<i>x</i>': np.zeros(2, np.float32)}", "This value is in the space"),
    ]:
        box.fill(text)
        box.press("Enter")
        expect(status).to_contain_text(reply)

    viewer.get_by_role("button", name="Sample").click()
    expect(status).to_contain_text("A sample")
    assert "np.array([0." in box.input_value()
    assert viewer.locator("i").count() == 0
