"""A position as a network sees it: the board, and then the game's own features."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import float32
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel
from rlnotes_agents.common.compiled.user_code import Compilable, compilable
from rlnotes_agents.search.compiled_games import POSITION, CompiledGame, compiled_game
from rlnotes_agents.search.spaces import game_space
from rlnotes_envs.checks import whole_number
from rlnotes_envs.games import Game, Symmetry
from rlnotes_envs.games.positions import as_mask
from rlnotes_envs.games.trial import try_features, try_symmetries

MOST_FEATURES = 100_000
Positions = NDArray[np.int64]


class Encoder:
    """A game's compiled rules, with all that a network needs of it."""

    def __init__(self, game: type[Game], rules: CompiledGame, features: Compilable) -> None:
        try_symmetries(game)
        n_cells, bits = len(game.cell_bits), np.array(game.cell_bits)
        n_features = whole_number(f"{game.__name__}.n_features", game.n_features, 0, MOST_FEATURES)
        if (n_features == 0) != (game.features is Game.features):
            raise TypeError(f"{game.__name__} needs both features() and n_features, or neither.")
        if not features.is_shipped:
            try_features(game)
        self.game, self.rules, self.space = game, rules, game_space(rules)
        self.n_inputs, self.is_shipped = 2 * n_cells + n_features, rules.is_shipped and features.is_shipped
        symmetries = [Symmetry(range(n_cells), range(game.n_actions)), *game.symmetries]
        self._bits, self._bit_images = bits, bits[[list(each.cells) for each in symmetries]]
        self._action_images = np.array([list(each.actions) for each in symmetries])
        add_features, legal_moves = features.function, rules.legal_moves

        def encode(mine: int, theirs: int, row: NDArray[np.float32]) -> None:
            for cell in range(n_cells):
                row[cell], row[n_cells + cell] = mine >> bits[cell] & 1, theirs >> bits[cell] & 1
            for place in range(2 * n_cells, 2 * n_cells + n_features):
                row[place] = 0
            add_features(mine, theirs, row[2 * n_cells :])

        def encode_each(positions: Positions, inputs: NDArray[np.float32], moves: NDArray[np.int64]) -> None:
            for index in range(len(positions)):
                encode(positions[index, 0], positions[index, 1], inputs[index])
                moves[index] = legal_moves(positions[index, 0], positions[index, 1])

        self.encode = inlined(encode)
        self._encode_each = self.compile(encode_each)

    def compile(self, function: Callable[..., Any], variant: str = "") -> Callable[..., Any]:
        return kernel(function, variant=self.rules.name + variant, cache=self.is_shipped)

    def inputs_of(self, positions: Positions) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """A row of inputs for each position, and a row with its legal actions."""
        inputs, moves = np.empty((len(positions), self.n_inputs), np.float32), np.empty(len(positions), int)
        self._encode_each(np.ascontiguousarray(positions), inputs, moves)
        return inputs, as_mask(self.game, moves)

    def random_images(
        self, positions: Positions, generator: np.random.Generator
    ) -> tuple[Positions, NDArray[np.int64]]:
        """Each position under a symmetry of its own, and what each of its actions has become."""
        chosen, images = generator.integers(len(self._bit_images), size=len(positions)), positions.copy()
        _move_bits(images, self._bits, self._bit_images, chosen)
        return images, self._action_images[chosen]


def encoder_of(game: type[Game]) -> Encoder:
    features = compilable(game.features, lambda: (*POSITION, float32[::1]))
    return _encoder(game, compiled_game(game), features)  # type: ignore[arg-type]


_encoder = cache(Encoder)


@kernel
def _move_bits(positions: Positions, bits: Any, bit_images: Any, chosen: Any) -> None:
    for index in range(len(positions)):
        for side in range(2):
            image = 0
            for cell in range(len(bits)):
                image |= (positions[index, side] >> bits[cell] & 1) << bit_images[chosen[index], cell]
            positions[index, side] = image
