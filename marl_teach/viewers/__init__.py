"""The widgets. Start with `base.py`, and then read `play.py`.

A viewer's Python works out what to show, and the `.js` of the same name draws it.

    mt.play             play.py                      mt.explore_space    space_explorer.py
    mt.step_through     step_through.py, walk.py,    mt.explore_game     matrix.py
                        loops.py                     mt.explore_market   market.py
    mt.watch            watch.py                     mt.watch_hub        hub.py
    mt.show_tree        search_tree.py               mt.watch_values     values.py
    mt.diagnose         diagnosis.py, report.py      mt.watch_population population.py

They share `wording.py` (sentences), `controls` (choosing an action), `elements.js` (buttons and
menus), `scene.js` (pictures), `shell` (the frame, the keyboard, and talking to Python),
`scrubber.js` and `viewers.css`. `modules.py` links a viewer's imports.
"""
