"""Logs with a row for each step, as people have them."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import r2d2
from r2d2.cli.main import main
from r2d2.config.columns import read_columns
from r2d2.config.environment import EnvSettings
from r2d2.config.experience import DemoSettings
from r2d2.data.datasets import read_episodes, spec_of, with_named_columns
from r2d2.data.spaces import describe, to_space
from r2d2.errors import InputError
from tests.helpers import TINY

CLEAN = """\
episode,level,inflow,action,reward,done
a,0.5,10,1,-0.25,0
a,1.5,20,2,2,1
b,2.5,30,1,3,0
b,3.5,40,3,4,0
b,4.5,50,2,5,0
"""
# The observations, actions and rewards of each episode, and whether it terminated.
EPISODES = [
    ([[0.5, 10], [1.5, 20], [1.5, 20]], [1, 2], [-0.25, 2], True),
    ([[2.5, 30], [3.5, 40], [4.5, 50]], [1, 3], [3, 4], False),
]
ENV = EnvSettings()


def demos(path="log.csv", **columns):
    return DemoSettings(path=path, columns=read_columns(columns))


def read(path="log.csv", spec=None, **columns):
    settings = demos(path, **columns)
    episodes = read_episodes(Path(path), spec or spec_of(settings, ENV), ENV, settings)
    return [
        (
            *(array.tolist() for array in [*x.observations.values(), *x.actions, x.rewards]),
            x.terminated,
        )
        for x in episodes
    ]


def of_text(text, spec=None, **columns):
    Path("log.csv").write_text(text)
    return read(spec=spec, **columns)


def numbered(text):
    rows = zip(["", *range(5)], text.splitlines(), strict=True)
    return "".join(f"{index},{line}\n" for index, line in rows)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        "\ufeff" + CLEAN,
        "\n" + CLEAN.replace("\nb", "\n\n  \n,,,,,\nb") + "\n\n",
        CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",TRUE\n"),
        CLEAN.replace("level", '"level""; DROP TABLE cells"'),
        numbered(CLEAN),
    ],
    ids=range(11),
)
def test_a_table_gives_its_episodes_however_it_is_saved(text):
    assert of_text(text) == EPISODES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5", "", "data row 3, column 'level' is empty"),
        ("2.5", "NaN", "data row 3, column 'level' holds nan"),
        ("2.5", "1e39", "data row 3, column 'level' holds 1e.39"),
        ("2.5", "n/a", "data row 3, column 'level' holds 'n/a'"),
        ("2.5", "true", "data row 3, column 'level' holds 'true'"),
        ("2.5", '"2,5"', "data row 3, column 'level' holds '2,5'.* decimal point"),
        ("40,3", "40,open", "data row 4, column 'action' holds 'open'"),
        ("b,3.5", ",3.5", "data row 4, column 'episode' is empty"),
        ("b,3.5", "c,3.5", "data row 5 goes back to an earlier episode"),
        ("2,2,1", "2,2,2", "data row 2, column 'done' holds 2"),
        ("2,5,0\n", "2,5,0\nTotal,12.5,150,9,13.75,1\n", "data row 6 holds the totals"),
        ("inflow", "Level", "several columns are named"),
        ("inflow", "terminal", "terminal, done could each be the terminal"),
        ("action", "valve", "no column is the action.* demos.columns.action=NAME"),
        ("episode", "Tank 7,,,,,\nepisode", "row names only 1. Remove any title"),
        ("2.5", "2,5", "data row 3 has a cell in column 7.* decimal point"),
        (CLEAN.partition("\n")[2], "", "no rows"),
        (CLEAN, "", "empty"),
    ],
    ids=range(18),
)
def test_what_cannot_be_read_is_named_with_its_place(old, new, message):
    with pytest.raises(InputError, match=f"log.csv: .*{message}"):
        of_text(CLEAN.replace(old, new))


def test_parquet_has_columns_of_numbers_or_of_vectors_and_its_name_is_no_pattern():
    Path("log.csv").write_text(CLEAN)
    frame = pd.read_csv("log.csv").set_axis([9, 3, 7, 1, 2])
    frame.to_parquet("log[1].parquet")
    frame[:2].to_parquet("log1.parquet")
    assert read("log[1].parquet") == EPISODES
    frame["obs"] = frame[["level", "inflow"]].values.tolist()
    frame.to_parquet("vectors.parquet")
    assert read("vectors.parquet") == EPISODES
    frame.at[7, "obs"] = [1.0]
    frame.to_parquet("ragged.parquet")
    with pytest.raises(InputError, match="data row 3, column 'obs' has another length"):
        read("ragged.parquet")


def test_in_d4rls_files_the_step_after_a_timeout_is_of_the_next_episode():
    with h5py.File("log.hdf5", "w") as file:
        file["observations"] = np.float32([[0], [1], [5], [6], [9]])
        file["actions"] = np.float32([[0.1], [0.2], [0.3], [0.4], [0.5]]) * 5
        file["rewards"] = [1, 2, 3, 4, 5]
        file["terminals"] = [False, False, False, False, True]
        file["timeouts"] = [False, True, False, False, False]
        file["metadata/algorithm"] = "a controller"
    assert read("log.hdf5") == [
        ([[0], [1]], [[0.5]], [1], False),
        ([[5], [6], [9], [9]], [[1.5], [2], [2.5]], [3, 4, 5], True),
    ]
    with h5py.File("log.hdf5", "a") as file:
        file["next_observations"] = np.float32([[1], [2], [6], [7], [10]])  # Steps lack after 7.
    assert read("log.hdf5") == [
        ([[0], [1], [2]], [[0.5], [1]], [1, 2], False),
        ([[5], [6], [7]], [[1.5], [2]], [3, 4], False),
        ([[9], [10]], [[2.5]], [5], True),
    ]


def test_the_future_is_no_part_of_the_observation():
    text = "x,next_y,y,x_next,u,reward,done\n1,4,2,3,0,7,1\n"
    assert of_text(text, action="U", terminal=[]) == [([[1, 2], [3, 4]], [0], [7], False)]


def test_numbered_columns_go_by_their_numbers_and_a_dicts_by_their_names():
    text = "obs_10,obs_2,time,action,reward,done\n1,2,noon,0,7,1\n"
    assert of_text(text)[0][0][0] == [2, 1]
    seen = spaces.Dict(at=spaces.Box(0, 9, (2,)), goal=spaces.Discrete(9))
    spec = describe(seen, spaces.Discrete(2), ENV)
    text = "goal,at_0,at_1,action,reward,done\n3,1,2,0,7,1\n"
    assert of_text(text, spec) == [([[1, 2], [1, 2]], [3, 3], [0], [7], True)]
    with pytest.raises(InputError, match=r"no column is observations\.goal"):
        of_text(text.replace("goal", "aim"), spec)


def test_a_simulators_spaces_must_fit_the_columns():
    def spec(size, options):
        return describe(spaces.Box(0, 99, (size,)), spaces.Discrete(options), ENV)

    assert of_text(CLEAN, spec(2, 4)) == EPISODES
    with pytest.raises(
        InputError, match="level, inflow, which hold 2 numbers, and its space has 3"
    ):
        read(spec=spec(3, 4))
    with pytest.raises(InputError, match="data rows 3 to 5: actions is outside its space"):
        read(spec=spec(2, 3))


def test_actions_are_choices_or_ranges_over_all_tables():
    Path("a.csv").write_text("x,action_0,action_1,reward\n0,1,0.5,0\n0,2,1,0\n")
    Path("b.csv").write_text("x,action_0,action_1,reward\n0,3,-2,0\n")
    actions = to_space(spec_of(demos(["a.csv", "b.csv"]), ENV).actions)
    assert actions == spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-2, 1, (1,))])


def test_masks_are_read_and_are_no_observation():
    Path("log.csv").write_text(
        "x,action_mask_0,action_mask_1,action,reward\n5,1,0,0,0\n6,0,1,1,0\n7,1,1,0,0\n"
    )
    ((seen, masks, *_),) = read()
    assert seen == [[5], [6], [7]] and masks == [[[1, 0]], [[0, 1]], [[1, 1]]]


def test_a_later_table_is_read_in_the_first_ones_order():
    Path("log.csv").write_text(CLEAN)
    pd.read_csv("log.csv").iloc[:, ::-1].to_csv("reversed.csv")
    assert read("reversed.csv", **with_named_columns(demos()).columns) == EPISODES


def test_a_spreadsheet_is_refused_as_what_it_is(capsys):
    np.savez("log", x=1)
    Path("log.npz").rename("log.xlsx")
    assert main(["train", "agent.name=iql", "demos.path=log.xlsx"]) == 2
    assert "is of a kind that is not read. Name a .csv" in capsys.readouterr().err


def test_a_policy_is_learned_from_a_table_and_judged_on_another(capsys):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"Episode": np.arange(1000) // 5, "noise": random.normal(size=1000)})
    frame["price"] = random.uniform(-1, 1, 1000)
    frame["pump"] = random.integers(2, size=1000)
    frame["reward"] = frame.price * frame.pump
    frame.to_csv("log.csv")
    frame.iloc[:, ::-1].to_parquet("other.parquet")
    settings = TINY | {"agent.name": "iql", "demos.path": "log.csv", "demos.columns.action": "pump"}
    settings |= {"learner.batch_size": 32, "stop.updates": 200, "optimizer.learning_rate": 0.01}
    r2d2.train(settings, run_dir="a")
    said = capsys.readouterr().err
    assert "observation: noise, price; action: pump; reward: reward; not read: (no name)" in said
    assert "Loaded 200 episodes with 800 steps" in said
    assert main(["estimate", "a", "--data", "other.parquet", "--json", "--discount=1"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["value"] > 0.7 and abs(found["logged_value"]) < 0.2  # The best policy has 1.
