"""A subclass may do anything, but these of RL Zoo3's are known to act as their parents do."""

from gymnasium import wrappers

_STAND_INS = {
    ("rl_zoo3.gym_patches", "PatchedTimeLimit"),
    ("rl_zoo3.callbacks", "TrialEvalCallback"),
}


def acts_as(kind: type) -> type:
    return kind.__bases__[0] if (kind.__module__, kind.__name__) in _STAND_INS else kind


# Importing RL Zoo3 puts its own under Gymnasium's name.
TIME_LIMIT = acts_as(wrappers.TimeLimit)
