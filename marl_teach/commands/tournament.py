"""`marl-teach tournament`: play a class's agents against each other and against the kit's."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from marl_teach.classroom.files import tidy
from marl_teach.classroom.reports import table, tournament_page
from marl_teach.classroom.scheme import Scheme
from marl_teach.classroom.tournament import (
    CHOSEN,
    GAMES,
    ClassTournament,
    admit,
    kit_entrants,
    rules_for,
)
from marl_teach.commands import grade
from marl_teach.commands.doctor import load_game
from marl_teach.grading.catalog import learner_folder
from marl_teach.runtime.files import set_aside, write_atomically

PAGE = "tournament.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    grade.add_paths(parser)
    add = parser.add_argument
    default = " (default: %(default)s)"
    game = f"{', '.join(GAMES)}, a registered id, or FILE.py:NAME"
    add("--game", default="tictactoe", metavar="GAME", help=game + default)
    agent = f"what each file calls its agent (default: {CHOSEN}, or else its last policy)"
    add("--agent", metavar="NAME", help=agent)
    games, move = "games on each side, for each pair", "the time limit for one move"
    add("--games", type=grade.count, default=1, metavar="N", help=games + default)
    add("--move-time", type=grade.positive, default=2, metavar="SECONDS", help=move + default)
    add("--seed", type=int, default=0, metavar="N", help="for every random choice" + default)
    add("--out", type=grade.path, default=PAGE, metavar="FILE", help="the page" + default)
    yours = "the folder with your own exercises and their data (default: this one)"
    add("--course", type=grade.path, metavar="DIR", help=yours)
    grade.add_limits(parser)


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise ValueError(f"A seed is a whole number, 0 or more, not {args.seed}.")
    is_page = args.out.suffix.lower() in (".html", ".htm")
    if args.out.is_file() and not is_page:
        raise ValueError(f"{args.out} is not a web page. Give --out a folder, or a new .html file.")
    page = args.out if is_page else args.out / PAGE
    page.parent.mkdir(parents=True, exist_ok=True)  # a bad --out is refused before the games
    limits, scheme = grade.limits_of(args), Scheme(args.course or learner_folder())
    game = os.path.expanduser(args.game)
    with redirect_stdout(sys.stderr):  # what a game prints must not get into the JSON
        rules = rules_for(load_game(game), limits.seconds)
    file = Path(game.rpartition(":")[0])
    folders = [str(file.resolve().parent)] if file.suffix == ".py" else []
    lessons = scheme.lesson_of | dict.fromkeys([args.agent or CHOSEN, "policy"], "")
    submissions, _ = grade.submissions_of(args, lessons)
    entrants, notes = admit(submissions, args.agent, scheme, limits, rules.word, folders)
    notes = [tidy(note) for note in notes]
    if not entrants:
        raise ValueError("\n".join(["There is no agent to enter.", *notes]))
    entrants += kit_entrants(rules)

    tournament = ClassTournament(rules, entrants, limits, args.move_time, args.games, args.seed)
    interrupted = False
    try:
        with redirect_stdout(sys.stderr):
            tournament.play()
            notes += map(tidy, tournament.withdraw_misfits())
    except KeyboardInterrupt:
        interrupted = True
        notes.append(f"Interrupted after {len(tournament.games)} of {tournament.total} games.")

    standings = tournament.standings()
    if args.json:
        games = [vars(game) for game in tournament.games]
        print(json.dumps({"standings": standings, "games": games, "problems": notes}, indent=1))
    else:
        merit = "rating" if tournament.is_rated else "mean_return"
        record = [] if rules.is_team else ["wins", "draws", "losses"]
        columns = ["rank", "name", merit, *record, "forfeits"]
        rows = [[str(row[column]) for column in columns] for row in standings]
        titles = [column.capitalize().replace("_", " ") for column in columns]
        print(table([titles, *rows]), *notes, *filter(None, [rules.remark]), sep="\n")
    with redirect_stdout(sys.stderr):
        text = tournament_page(tournament, notes).encode("utf-8", "replace")
    if page.exists():
        print(f"The old page is kept as {set_aside(page, 'old')}", file=sys.stderr)
    print(f"The page is {write_atomically(page, text)}", file=sys.stderr)
    return 130 if interrupted else 0
