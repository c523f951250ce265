import re
from functools import cache
from pathlib import Path

import marl_teach as mt
from marl_teach import envs


def claim_square_7_wins_and_square_5_loses(example, true_value):
    assert example.play(7).outcome() == -1 and true_value(example.play(5)) == 1


def claim_the_search_overrules_bad_advice_within_ten_simulations(choose, example, misguided):
    assert [choose(example, misguided, n) for n in (3, 10, 30, 100)] == [5, 7, 7, 7]


def claim_more_search_makes_fewer_blunders(blunder_rate, clueless):
    assert blunder_rate(clueless, 0) > blunder_rate(clueless, 10) > blunder_rate(clueless, 25)


def claim_the_network_alone_passes_its_first_teacher(blunder_rate, guides):
    assert blunder_rate(guides[40], 25) < blunder_rate(guides[40]) < blunder_rate(guides[0], 25)


def claim_it_learns_to_block(guides, threat, choose):
    assert choose(threat, guides[40], 0) == 2


def claim_in_the_trap_a_corner_loses_and_an_edge_draws(trap, true_value):
    results = {move: -true_value(trap.play(move)) for move in trap.moves()}
    assert results == {1: 0, 3: 0, 5: 0, 7: 0, 2: -1, 6: -1}


def claim_neither_the_search_nor_the_network_is_unbeatable_alone(beaten):
    assert all(beaten[0, simulations] for simulations in (0, 10, 50)) and beaten[40, 0]


def claim_together_they_make_almost_no_blunders(blunder_rate, guides):
    assert blunder_rate(guides[40], 50) <= 0.035


def claim_the_search_matters_most_and_the_opening_least(ablation):
    rate = ablation.mean
    assert rate["2 simulations"] > rate["no symmetries"] + 0.08
    assert rate["no symmetries"] > max(rate["as written"], rate["no random opening"]) + 0.04


def figure_it_beats_a_search_of_the_same_size_at_hex(matches):
    assert sum(match.wins for match in matches) > 20


def claim_the_loaded_network_is_the_trained_one_and_the_file_is_gone(run, loaded, Hex, folder):
    game = Hex()
    game.reset()
    seen = game.observe("blue")
    assert loaded.priors(seen, "blue") == run.policy.priors(seen, "blue")
    assert (
        not hasattr(loaded, "values") and len(loaded.player(game=game).values(seen, "blue")) == 16
    )
    assert not Path(folder).exists()


def claim_blue_wins_hex_only_from_the_short_diagonal(NEIGHBOURS):
    cells = frozenset(divmod(cell, 4) for cell in range(16))

    @cache
    def joins(stones, seat):
        chain = [cell for cell in stones if cell[seat] == 0]
        for row, column in chain:
            chain += stones.intersection((row + a, column + b) for a, b in NEIGHBOURS) - set(chain)
        return any(cell[seat] == 3 for cell in chain)

    @cache
    def solve(mine, theirs, seat):
        """Whether the mover wins, and the empty cells that the winner needs."""
        worth_trying, needed = set(cells - mine - theirs), set()
        for move in worth_trying:
            if joins(mine | {move}, seat):
                return True, {move}
        while worth_trying:
            move = min(worth_trying, key=lambda c: (abs(c[0] - 1.5) + abs(c[1] - 1.5), c))
            is_lost, used = solve(theirs, mine | {move}, 1 - seat)
            if not is_lost:
                return True, used | {move}
            worth_trying &= used  # a move anywhere else loses in the same way
            needed |= used
        return False, needed

    winning = {cell for cell in cells if not solve(frozenset(), frozenset([cell]), 1)[0]}
    assert winning == {(0, 3), (1, 2), (2, 1), (3, 0)}


def claim_the_untrained_network_can_be_beaten(newborn):
    assert mt.find_loss(envs.TicTacToe(), newborn.policy)


def claim_the_search_lowers_the_value_of_the_bad_advice(root):
    assert root.Q[5] < 0


def figure_one_game_is_a_win_in_one_row_and_a_loss_in_the_next(printed):
    results = re.findall(r"z = ([+-]\d)", printed)
    assert len(results) >= 5 and set(results[::-2]) == {"+1"} and set(results[-2::-2]) == {"-1"}


def claim_the_eight_symmetries_keep_the_lines(SYMMETRIES):
    lines = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
    assert len({tuple(each) for each in SYMMETRIES}) == 8
    for each in SYMMETRIES:
        assert {tuple(sorted(each[list(line)])) for line in lines} == set(lines)


def claim_the_search_stays_ahead_of_the_network(blunder_rate, guides):
    for guide in (guides[2], guides[10], guides[20]):
        assert blunder_rate(guide, 25) < blunder_rate(guide)


def claim_the_trap_loses_two_plies_later_than_a_missed_block(threat, trap):
    def wins_within(position, plies):
        return plies > 0 and any(
            after.outcome() == -1
            or (
                after.outcome() is None
                and all(
                    reply.outcome() is None and wins_within(reply, plies - 2)
                    for reply in map(after.play, after.moves())
                )
            )
            for after in map(position.play, position.moves())
        )

    assert wins_within(threat.play(8), 1)
    assert wins_within(trap.play(2), 3) and not wins_within(trap.play(2), 1)


def claim_hex_is_learnt_from_a_few_hundred_games(run):
    assert run.steps / 7 < 500  # a game has at least seven moves
