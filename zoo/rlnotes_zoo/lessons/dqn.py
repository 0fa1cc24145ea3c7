"""DQN with each of its two stabilisers taken out, after the ablation of Mnih et al. (2015)."""

from rlnotes_agents import DQN
from rlnotes_zoo.lessons.kit import Outcome, compared, panels

STEPS = 50_000
# As in the paper, the target network is copied whole, and large gradients are clipped.
PAPERS = {"target_update_interval": 128, "max_grad_norm": 10}
# The buffer holds just the four steps since the last update.
NO_REPLAY = {"buffer_size": 4}
NO_TARGET_NETWORK = {"target_update_interval": 1}
VARIANTS = {
    "replay and a target network": {},
    "replay alone": NO_TARGET_NETWORK,
    "a target network alone": NO_REPLAY,
    "neither": NO_REPLAY | NO_TARGET_NETWORK,
}


def experiment(runs: int = 10) -> Outcome:
    agents = [
        {"agent": DQN, "name": name, "settings": PAPERS | settings} for name, settings in VARIANTS.items()
    ]
    found = compared("CartPole-v1", agents, runs, steps=STEPS)
    figure, [ax] = panels("", columns=1, height=4.4)
    figure.set_figwidth(9)
    found.plot(ax=ax)
    ax.set_ylim(0, 650)
    return Outcome(figure, str(found).splitlines())
