"""Colour names. The hues are Okabe and Ito's, which colour-blind readers can tell apart.

Red is the exception: their vermilion looks orange, and so is no use where a text says "red".
These are for a light page. `viewers/shared/shell.css` has the same names for both themes.
"""

COLORS = {
    "blue": "#0072b2",
    "orange": "#e08a00",
    "green": "#009e73",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
    "red": "#d01c30",
    "yellow": "#f0e442",
    "ink": "#22272e",  # text
    "muted": "#6e7781",  # quiet text
    "grid": "#c9d1d9",  # quiet lines
    "board": "#edf1f5",  # a surface to play on
    "paper": "#ffffff",  # the page itself
    "none": "none",  # invisible, for an area that is only there to be clicked
}

# By seat, in every scene and plot. A game between two sides, such as Tag, colours by side.
AGENT_COLORS = ("blue", "orange", "green", "purple", "sky", "red")
