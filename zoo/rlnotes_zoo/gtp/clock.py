"""A player's time under Canadian byo-yomi: the main time, and then periods for so many stones each."""

from dataclasses import dataclass

SECONDS_IN_HAND, SHARE_IN_USE, FEWEST_MOVES_AHEAD = 0.3, 0.9, 10


@dataclass
class Clock:
    """As in GTP, a period with no stones means no limit."""

    seconds: float = 0
    period: float = 1
    period_stones: int = 0
    stones: int = 0
    """Those to be played in the `seconds` that are left, or 0 during the main time."""

    def seconds_for_a_move(self, n_empty_points: int) -> float | None:
        if self.period and not self.period_stones:
            return None
        if self.stones:
            share = self.seconds / self.stones
        else:
            share = self.seconds / max(n_empty_points, FEWEST_MOVES_AHEAD) + self.period / max(
                self.period_stones, 1
            )
        return max(SHARE_IN_USE * share - SECONDS_IN_HAND, 0)

    def spend(self, seconds: float) -> None:
        """On one move. A controller need not send `time_left`."""
        self.seconds -= seconds
        if not self.stones and self.seconds <= 0 and self.period_stones:
            self.seconds, self.stones = self.seconds + self.period, self.period_stones
        if self.stones == 1:
            self.seconds, self.stones = self.period, self.period_stones
        elif self.stones:
            self.stones -= 1
