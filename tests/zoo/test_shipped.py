import pytest

from rlnotes_agents import MCTS, arena
from rlnotes_envs.games import TicTacToe
from rlnotes_envs.games.players import best_actions
from rlnotes_envs.games.positions import board_of
from rlnotes_zoo import load_trained
from rlnotes_zoo.settings import tuned_settings
from rlnotes_zoo.shipped import FOLDER, all_shipped, file_name
from tests.helpers import CONNECT_FOUR, TIC_TAC_TOE, unfinished_tic_tac_toe

both = pytest.mark.parametrize("agent", ["AlphaGo", "AlphaZero"])


@pytest.mark.parametrize(("agent", "env_id"), all_shipped())
def test_is_small_and_was_made_with_the_zoos_settings(agent, env_id):
    assert (FOLDER / file_name(agent, env_id)).stat().st_size < 3e6
    model, settings = load_trained(agent, env_id), tuned_settings(agent, env_id)
    assert model.num_timesteps == settings.pop("n_timesteps")
    for name, value in settings.items():
        assert isinstance(value, str) or getattr(model, name, value) == value


@both
def test_plays_tic_tac_toe_without_a_mistake(agent):
    positions = unfinished_tic_tac_toe()[::5]
    actions, _ = load_trained(agent, TIC_TAC_TOE).predict([board_of(TicTacToe, each) for each in positions])
    assert all(
        action in best_actions(TicTacToe, each) for action, each in zip(actions, positions, strict=True)
    )


@both
def test_beats_plain_mcts_at_connect_four(agent):
    model = load_trained(agent, CONNECT_FOUR, n_simulations=50, seed=0)
    assert arena(CONNECT_FOUR, model, MCTS(env=CONNECT_FOUR, n_simulations=50, seed=0), 20).low > 0.5


def test_a_wrong_name_gets_the_list():
    with pytest.raises(ValueError, match="AlphaZero on rlnotes/ConnectFour-v0"):
        load_trained("AlphaOne", CONNECT_FOUR)
