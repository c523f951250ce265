def claim_x_wins_on_the_seventh_move_and_each_player_gets_a_closing_turn(printed):
    ending = [
        "player_1  reward= 0 terminated=False  truncated=False  action=6",
        "player_2  reward=-1 terminated=True   truncated=False  action=None",
        "player_1  reward= 1 terminated=True   truncated=False  action=None",
    ]
    lines = [line for line in printed.splitlines() if line.startswith("player_") and "=" in line]
    assert lines[6:9] == ending
    assert lines[9:] == lines[:9], "PettingZoo's own game plays in the same way"


def claim_last_adds_up_what_was_paid_since_the_agent_acted(printed):
    assert "last() tells blue its reward is -1" in printed


def figure_one_player_goes_out_and_the_others_are_truncated(printed):
    assert printed.count("terminated=False  truncated=True") == 2
    assert "orange    reward=-2 terminated=True" in printed


def claim_nearly_all_unmasked_games_end_on_an_illegal_move(illegal):
    assert illegal > 180


def claim_last_after_step_reports_to_the_opponent(printed):
    assert "player_1 has just won, and last() gives -1: that is player_2's" in printed


def claim_a_seed_each_gives_different_starts(starts):
    assert len(set(map(tuple, starts))) > 1
