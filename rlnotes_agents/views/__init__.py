"""Pictures of what an agent does."""

from rlnotes_agents.views.episodes import record, watch
from rlnotes_agents.views.figures import plot_curves, plot_policy, plot_tree, plot_values
from rlnotes_agents.views.live import LiveView, record_learning, watch_learning
from rlnotes_agents.views.playing import play

__all__ = [
    "LiveView",
    "play",
    "plot_curves",
    "plot_policy",
    "plot_tree",
    "plot_values",
    "record",
    "record_learning",
    "watch",
    "watch_learning",
]
