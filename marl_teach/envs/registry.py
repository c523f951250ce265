"""The ids under which `pettingzoo.make` and `gymnasium.make` know our environments."""

import gymnasium
import pettingzoo

AEC = {
    "tictactoe-v0": "boards.tictactoe:TicTacToe",
    "connect_four-v0": "boards.connect_four:ConnectFour",
    "coin_grab-v0": "boards.coin_grab:CoinGrab",
    "nim-v0": "boards.nim:Nim",
    "kuhn_poker-v0": "poker.kuhn:KuhnPoker",
    "leduc_poker-v0": "poker.leduc:LeducPoker",
    "market-v0": "market.market:Market",
    "spread-v0": "particles.spread:spread_aec",
    "tag-v0": "particles.tag:tag_aec",
    "reference-v0": "particles.reference:reference_aec",
}
PARALLEL = {
    "spread-v0": "particles.spread:Spread",
    "tag-v0": "particles.tag:Tag",
    "reference-v0": "particles.reference:Reference",
    "directions-v0": "particles.directions:Directions",
    "signalling-v0": "matrix.signalling:Signalling",
    "matrix_game-v0": "matrix.matrix_game:MatrixGame",
    "commons-v0": "dilemmas.commons:Commons",
    "two_step-v0": "matrix.two_step:TwoStep",
    "soccer-v0": "grids.soccer:Soccer",
    "foraging-v0": "grids.foraging:Foraging",
}
GYMNASIUM = {
    "SumGame-v0": "single_agent.sum_game:SumGame",
    "GridWorld-v0": "grids.grid_world:GridWorld",
    "RobotArm-v0": "single_agent.robot_arm:RobotArm",
}


def register_all() -> None:
    """Register every environment by its address, so that none is imported until it is made."""
    for name, address in AEC.items():
        pettingzoo.register("aec", f"marl_teach/{name}", f"marl_teach.envs.{address}")
    for name, address in PARALLEL.items():
        pettingzoo.register("parallel", f"marl_teach/{name}", f"marl_teach.envs.{address}")
    for name, address in GYMNASIUM.items():
        gymnasium.register(f"marl_teach/{name}", f"marl_teach.envs.{address}")
