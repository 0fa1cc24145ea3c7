from pathlib import Path

import pytest

from rlnotes_zoo import ExperimentError, compare_file
from rlnotes_zoo.comparing.experiment_file import ExperimentFile
from rlnotes_zoo.pairs import with_booleans

CLEAN = """\
# Zoë's
env: maze
seeds: 010
steps: 1e2
settings:
  learning_rate: 1e-3
grid:
  epsilon: [0.1, .5]
agents:
  - qlearning
  - agent: sarsalambda
    name: no
    settings: {trace_decay: 0.9}
"""


def read(content, **changes):
    Path("e.yml").write_bytes(content.encode() if isinstance(content, str) else content)
    return ExperimentFile(Path("e.yml")).experiment(changes)


def gist(experiment):
    return [(each.label, each.config.settings) for each in experiment.variants], experiment[2:5]


def test_numbers_and_words_mean_what_they_look_like():
    variants, (seeds, budget, _) = gist(read(CLEAN))
    assert variants[0] == ("QLearning epsilon=0.1", {"learning_rate": 0.001, "epsilon": 0.1})
    assert variants[3] == ("no epsilon=0.5", {"learning_rate": 0.001, "epsilon": 0.5, "trace_decay": 0.9})
    assert (len(seeds), budget.amount) == (10, 100)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(encoding):
    typed = CLEAN.replace("\n", " \r\n").replace("maze", "maze\t")
    assert gist(read(typed.encode(encoding))) == gist(read(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "sedes:", "line 3, column 1: An experiment has no key 'sedes'. Did you mean 'seeds'"),
        ("010", "many", "line 3, column 1: seeds must be a number"),
        ("maze", "mase", "line 2, column 1: There is no environment .* Did you mean rlnotes/Maze-v0"),
        ("1e-3", "7", "line 6, column 3: learning_rate must be from 0 to 1"),
        ("1e-3", "0,5", "line 6, column 3: learning_rate must be a number.* not '0,5'"),
        (".5]", "5]", "line 8, column 18: epsilon must be from 0 to 1"),
        ("qlearning", "qlerning", "line 10, column 5: There is no agent"),
        ("trace_decay", "lambda", "line 13, column 16: SarsaLambda has no argument 'lambda'. Did you mean"),
        ("name:", "nmae:", "line 12, column 5: An agent's entry has no key"),
        ("steps: 1e2", "seeds: 3", "line 4, column 1: seeds is there twice"),
        ("steps: 1e2", "env_settings: {slip: 1}", "line 4, column 16: .*slip"),
        ("  learning_rate", "\tlearning_rate", "line 6, column 1: .*tab"),
        ("env: maze", "", "needs env"),
        (
            "1e-3",
            "!!python/object/apply:os.mkdir [ran]",
            "line 6, column 18: could not determine a constructor",
        ),
        ("[0.1, .5]", "&a [*a]", "at most 50,000 values, 20 deep"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_cause(old, new, message):
    Path("e.yml").write_text(CLEAN.replace(old, new), "utf-8")
    with pytest.raises(ExperimentError, match=message):
        compare_file("e.yml")
    assert [file.name for file in Path().iterdir()] == ["e.yml"]


def test_a_short_file_cannot_stand_for_a_billion_values():
    lines = ["a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 9)]
    with pytest.raises(ExperimentError, match="at most 50,000 values"):
        read("\n".join(lines))


def test_options_win_over_the_file_and_their_errors_name_no_line():
    variants, (_, budget, _) = gist(read(CLEAN, episodes=7, settings={"epsilon": 0.3}))
    assert (variants[0], budget) == (("QLearning", {"learning_rate": 0.001, "epsilon": 0.3}), (7, "episode"))
    with pytest.raises(ExperimentError, match=r"^learning_rate must"):
        read(CLEAN, settings={"learning_rate": 9})


def test_a_map_is_found_beside_the_file():
    Path("class").mkdir()
    Path("class/room.txt").write_text("S.G")
    Path("class/e.yml").write_text("{env: room.txt, agents: valueiteration, seeds: 1}")
    assert compare_file("class/e.yml").summary["ValueIteration"].greedy_return.value == 1


@pytest.mark.parametrize(
    "layout",
    [
        "|\n    S . . #\n    # . . G",
        ">\n    S . . #\n    # . . G",
        "\n    S . . #\n    # . . G",
        "  # my room\n    S..#  # the top row\n    #..G\n",
        "S..#\n    #..G",
        "\n    - S . . #\n    # the bottom row\n    - # . . G",
        "\n  - 'S..#'\n  # ####\n  - #..G # and the goal",
        "['S..#', '#..G']",
        "\n# my room\n    - S . . #\n#   - . . . .\n    - # . . G",
    ],
)
def test_a_map_means_what_it_looks_like(layout):
    text = f"env: gridworld\nenv_settings:\n  layout: {layout}\n  slip: 0.5\nagents: sarsa\n"
    assert read(text).variants[0].config.env_settings == {"layout": ["S..#", "#..G"], "slip": 0.5}
    with pytest.raises(ExperimentError, match=f"line {text.count(chr(10))}, column 1: There is no agent"):
        read(text.replace("sarsa", "sarza"))


@pytest.mark.parametrize("key", ["layout :", "'layout':"])
def test_a_wall_stays_however_the_key_and_the_numbers_are_written(key):
    experiment = read(f"env: gridworld\nenv_settings:\n  {key} S 1e2 #\nagents: sarsa")
    assert experiment.variants[0].config.env_settings == {"layout": ["S 1E2 #"]}


@pytest.mark.parametrize("layout", ['"S . .\n    . . G"', "[S . #,\n    . . G]"])
def test_rows_that_yaml_would_join_are_refused(layout):
    with pytest.raises(ExperimentError, match=r"line [34], column"):
        read(f"env: gridworld\nenv_settings:\n  layout: {layout}\nagents: sarsa")


def test_yes_and_no_are_booleans_where_no_text_is_wanted():
    text = (
        "{env: frozenlake, env_settings: {is_slippery: %s}, agents: dqn, settings: {double: on}, tuned: no}"
    )
    config = read(text % "off").variants[0].config
    assert config.env_settings["is_slippery"] is False
    assert config.make_agent().double is True
    assert with_booleans({"mode": "off", "wind": "off"}, lambda mode="on", wind=None: None) == {
        "mode": "off",
        "wind": False,
    }
    with pytest.raises(ExperimentError, match="is_slippery must be True or False, not 'nein'"):
        read(text % "nein")
