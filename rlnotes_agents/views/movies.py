"""Show timed frames in a window, or write them to a file."""

import base64
import os
import time
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from rlnotes_agents.common.files import replacing
from rlnotes_envs.rendering import Frame

# Browsers slow a GIF down if its frames are any shorter.
SHORTEST_GIF_FRAME_MS = 20


class TimedFrame(NamedTuple):
    frame: Frame
    seconds: float


class Movie(type(Path())):  # type: ignore[misc]
    """A file's path, which Jupyter shows as the movie itself."""

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.read_bytes()).decode()
        if self.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{data}">'
        return f'<video controls loop src="data:video/mp4;base64,{data}"></video>'


def show(timed_frames: Iterable[TimedFrame], title: str) -> None:
    """Until the timed_frames run out, or the user closes the window."""
    from rlnotes_envs.rendering.window import Window

    window = Window(title)
    try:
        due = time.perf_counter()
        for frame, seconds in timed_frames:
            window.wait(due - time.perf_counter())
            if window.closed:
                return
            window.show(frame)
            due = time.perf_counter() + seconds
        window.wait(due - time.perf_counter())
    finally:
        window.close()


def write(timed_frames: Iterable[TimedFrame], path: str | os.PathLike[str], frame_rate: float) -> Path:
    """A GIF or an MP4, by the path's suffix. A GIF if it has none."""
    target = Path(path).expanduser()
    target = target if target.suffix else target.with_suffix(".gif")
    kind = target.suffix.lower()
    if kind not in (".gif", ".mp4"):
        raise ValueError(f"{target} must end in .gif or .mp4.")
    if kind == ".mp4" and find_spec("imageio_ffmpeg") is None:
        raise ImportError('An MP4 needs ffmpeg: pip install "rlnotes[video]". A GIF needs nothing more.')
    with replacing(target) as draft:
        if kind == ".gif":
            _write_gif(timed_frames, draft)
        else:
            _write_mp4(timed_frames, draft, frame_rate)
    return Movie(target)


def _write_gif(timed_frames: Iterable[TimedFrame], path: Path) -> None:
    from PIL import Image

    def pictures() -> Iterator[Image.Image]:
        for frame, seconds in timed_frames:
            picture = Image.fromarray(frame).quantize(255, Image.Quantize.FASTOCTREE)
            picture.info["duration"] = max(round(1000 * seconds), SHORTEST_GIF_FRAME_MS)
            yield picture

    # imageio would hold every frame in full colour until the end.
    frames = pictures()
    next(frames).save(path, save_all=True, append_images=frames, loop=0, optimize=False)


def _write_mp4(timed_frames: Iterable[TimedFrame], path: Path, frame_rate: float) -> None:
    import imageio.v2 as imageio

    with imageio.get_writer(path, fps=frame_rate, macro_block_size=2) as writer:
        for frame, seconds in timed_frames:
            for _ in range(max(round(seconds * frame_rate), 1)):
                writer.append_data(frame)
