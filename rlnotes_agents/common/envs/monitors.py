"""Tell a user's Monitor of episodes that did not pass through it."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor


def credit(monitor: Monitor[Any, Any], returns: NDArray[np.float64], lengths: NDArray[np.int64]) -> None:
    seconds = time.time() - monitor.t_start
    return_list, length_list = returns.tolist(), lengths.tolist()
    # load_results() sorts by time, so episodes that share one would be shuffled.
    previous = monitor.episode_times[-1] if monitor.episode_times else 0.0
    times = np.linspace(previous, seconds, len(returns) + 1)[1:]
    monitor.episode_returns += return_list
    monitor.episode_lengths += length_list
    monitor.episode_times += times.tolist()
    if writer := monitor.results_writer:
        rows = zip(returns.round(6).tolist(), length_list, times.tolist(), strict=True)
        writer.file_handler.write("".join(["%r,%d,%.10f\r\n" % row for row in rows]))  # noqa: UP031 - quicker
        writer.file_handler.flush()
