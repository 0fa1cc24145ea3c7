"""Makes the pictures in docs/images/, but for the demo's."""

from pathlib import Path

import gymnasium as gym
from PIL import Image

import rlnotes_envs  # noqa: F401 - it registers the tasks

FOLDER = Path(__file__).parent / "images"


def save(picture, name):
    picture.convert("RGB").quantize(128, dither=Image.Dither.NONE).save(FOLDER / name, optimize=True)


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


if __name__ == "__main__":
    tasks()
