"""The ids under which `pettingzoo.make` and `gymnasium.make` know our environments."""

import gymnasium
import pettingzoo

AEC = {
    "tictactoe-v0": "tictactoe:TicTacToe",
    "connect_four-v0": "connect_four:ConnectFour",
    "coin_grab-v0": "coin_grab:CoinGrab",
    "nim-v0": "nim:Nim",
    "kuhn_poker-v0": "kuhn_poker:KuhnPoker",
    "leduc_poker-v0": "leduc_poker:LeducPoker",
    "market-v0": "market:Market",
    "spread-v0": "spread:spread_aec",
    "tag-v0": "tag:tag_aec",
    "reference-v0": "reference:reference_aec",
}
PARALLEL = {
    "spread-v0": "spread:Spread",
    "tag-v0": "tag:Tag",
    "reference-v0": "reference:Reference",
    "matrix_game-v0": "matrix_game:MatrixGame",
}
GYMNASIUM = {
    "SumGame-v0": "sum_game:SumGame",
    "GridWorld-v0": "grid_world:GridWorld",
    "RobotArm-v0": "robot_arm:RobotArm",
}


def register_all() -> None:
    """Register every environment by its address, so that none is imported until it is made."""
    for name, address in AEC.items():
        pettingzoo.register("aec", f"marl_teach/{name}", f"marl_teach.envs.{address}")
    for name, address in PARALLEL.items():
        pettingzoo.register("parallel", f"marl_teach/{name}", f"marl_teach.envs.{address}")
    for name, address in GYMNASIUM.items():
        gymnasium.register(f"marl_teach/{name}", f"marl_teach.envs.{address}")
