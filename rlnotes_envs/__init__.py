"""Tasks with exact answers. Importing this package registers the `rlnotes/...` ids with Gymnasium."""

from rlnotes_envs.binning import BinObservations
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.registration import register_game, register_our_tasks, register_task
from rlnotes_envs.tabular_env import TabularEnv
from rlnotes_envs.transition_arrays import from_arrays
from rlnotes_envs.transition_table import from_table

__all__ = [
    "BinObservations",
    "FiniteMDP",
    "TabularEnv",
    "from_arrays",
    "from_table",
    "register_game",
    "register_task",
]

register_our_tasks()
