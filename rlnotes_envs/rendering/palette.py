"""Colours. The hues follow Okabe and Ito's colour-blind-safe set, and kinds differ in lightness too."""

Colour = tuple[int, int, int]

WHITE = (255, 255, 255)
PAPER = WHITE
INK = (36, 41, 54)
FLOOR = (246, 240, 225)
FLOOR_LINE = (222, 212, 190)
WALL = (150, 158, 172)
MORTAR = (88, 96, 112)
ROCK = (186, 128, 84)
CHASM = (24, 20, 34)
DANGER = (213, 94, 0)
START = (0, 128, 94)
START_TINT = (190, 232, 212)
GOLD = (255, 205, 52)
DARK_GOLD = (230, 159, 0)
WOOD = (150, 82, 36)
AGENT = (0, 114, 178)
AGENT_LIGHT = (86, 180, 233)
TRAIL = (160, 205, 240)
ARROW = (128, 136, 150)
SPECK = (212, 215, 224)
TRACE = (150, 40, 140)
SERIES = (AGENT, DANGER, START, TRACE)
# From low values to high ones, all light enough to write on.
RAMP = ((240, 130, 60), (250, 200, 140), (250, 248, 235), (165, 215, 235), (70, 165, 225))


def mix(first: Colour, second: Colour, share_of_second: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share_of_second) for a, b in zip(first, second, strict=True))
    return red, green, blue
