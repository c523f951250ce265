"""The widgets, a folder each. Start with `shared/base.py`, and then read `play/play.py`.

Python works out what to show, and a `.js` file of the same name draws it.

    mt.play             play/               mt.explore_space    space_explorer/
    mt.step_through     step_through/       mt.explore_game     matrix/
    mt.watch            watch/              mt.explore_market   market/
    mt.show_tree        search_tree/        mt.watch_hub        hub/
    mt.diagnose         diagnosis/

In `shared/` are `elements.js` (buttons and menus), `scene.js` (pictures), `shell.js` (the frame,
the keyboard, and talking to Python) and `scrubber.js`. `modules.py` links a viewer's imports.
"""
