"""Makes the pictures in docs/images/, but for the demo's."""

import os
from pathlib import Path

import gymnasium as gym
from PIL import Image

from rlnotes_agents import QLearning, SarsaLambda, plot_curves, plot_policy, plot_tree, plot_values
from rlnotes_agents.views.frame_callback import TimeSlice
from rlnotes_agents.views.game_window import GameWindow
from rlnotes_agents.views.go_window import GoWindow
from rlnotes_agents.views.human_game import HumanGame
from rlnotes_agents.views.human_go import HumanGo
from rlnotes_agents.views.learning_threads import learning_threads
from rlnotes_agents.views.live_window import LiveWindow
from rlnotes_envs.games import ConnectFour, Go
from rlnotes_envs.rendering.canvas import as_frame
from rlnotes_envs.rendering.window import Input
from rlnotes_zoo import load_trained

FOLDER = Path(__file__).parent / "images"


def save(picture, name):
    picture.convert("RGB").save(FOLDER / name, optimize=True)


def after_steps(name, n_steps):
    env = gym.make(f"rlnotes/{name}-v0", render_mode="rgb_array")
    _, info = env.reset(seed=3)
    env.action_space.seed(1)
    for _ in range(n_steps):
        *_, info = env.step(env.action_space.sample(info["action_mask"]))
    return Image.fromarray(env.render())


def tasks():
    columns = [
        [("RandomWalk", 1), ("Gambler", 2), ("MaximizationBias", 0), ("ShortCorridor", 2)],
        [("AccessControl", 9), ("BlindCliffwalk", 0), ("Blackjack", 0)],
    ]
    page = Image.new("RGB", (1840, 1360), "white")
    for index, column in enumerate(columns):
        top = 0
        for picture in (after_steps(*task) for task in column):
            page.paste(picture, (920 * index + (920 - picture.width) // 2, top))
            top += picture.height + 10 + 50 * index
    save(page.reduce(2), "tasks.png")


def live_view():
    with learning_threads(
        SarsaLambda(env=gym.make("rlnotes/GridWorld-v0", step_reward=-0.02), seed=1, epsilon=0.1)
    ) as [thread]:
        thread.start(100_000)
        live_window = LiveWindow([thread.callback], speed=60)
        for steps in [100] * 120 + [1] * 6:
            thread.run_slice(TimeSlice(steps))
        live_window.show()
        save(Image.fromarray(as_frame(live_window.layout.surface)), "watch.png")


def game():
    window = GameWindow(
        HumanGame(ConnectFour, load_trained("AlphaZero", "rlnotes/ConnectFour-v0"), True, seed=0)
    )
    for key in "323":
        window.answer(Input(key))
        window.game.reply()
    save(Image.fromarray(as_frame(window.draw())), "play.png")
    for _ in range(4 * 11 + 3):
        window.answer(Input("s"))
    save(Image.fromarray(as_frame(window.draw())), "simulation.png")


def go():
    game = HumanGo(Go(), load_trained("AlphaZero", "rlnotes/Go-v0"), True, seed=0)
    for _ in range(11):
        game.play(game.hint())
        game.reply()
    (window := GoWindow(game)).answer(Input("h"))
    save(Image.fromarray(as_frame(window.draw())), "go.png")


def figures():
    from matplotlib.figure import Figure

    models = [
        kind(env="rlnotes/CliffWalk-v0", epsilon=0.1, seed=0).learn(30_000)
        for kind in (QLearning, SarsaLambda)
    ]
    figure = Figure((18, 8), layout="constrained")
    (values, policy), (curves, tree) = figure.subplots(2, 2)
    plot_values(models[0], ax=values)
    plot_policy(models[1], ax=policy)
    plot_curves(models, ax=curves)
    plot_tree(load_trained("AlphaZero", "rlnotes/TicTacToe-v0").search([0] * 9), ax=tree)
    figure.savefig(FOLDER / "figures.png", dpi=80)
    save(Image.open(FOLDER / "figures.png"), "figures.png")


if __name__ == "__main__":
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    for make in (tasks, live_view, game, go, figures):
        make()
