import dataclasses
from pathlib import Path
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2d2.config import layers, yaml_reader
from r2d2.config.agents import BUILT_IN
from r2d2.config.fields import setting
from r2d2.config.load import load_config, load_without_agent
from r2d2.config.off_policy import R2D2Settings
from r2d2.config.on_policy import ImpalaSettings
from r2d2.config.schedule import Schedule
from r2d2.config.schema import schema
from r2d2.config.settings import by_dotted_key
from r2d2.errors import InputError
from r2d2.tools import settings_page
from tests.helpers import ROOT

CLEAN = """\
env: {id: CartPole-v1}
agent:
  name: impala
optimizer:
  learning_rate: 0.0001
stop:
  env_steps: 2000000
"""


def load(text, *overrides, encoding="utf-8"):
    Path("run.yaml").write_bytes(text.encode(encoding))
    return load_config("run.yaml", overrides)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("env:", "\ufeffenv:"),
        ("\n", "\r\n"),
        ("0.0001", "1e-4"),
        ("0.0001", "'1E-4'"),
        ("2000000", "2_000_000"),
        ("2000000", "2e6"),
        ("2000000", '"02000000"'),
        ("impala", "IMPALA"),
        ("stop:\n  env_steps", "Stop.Env_Steps"),
        ("stop:", "queue:\nstop:"),
    ],
)
def test_files_as_people_save_them(old, new):
    assert load(CLEAN.replace(old, new)) == load(CLEAN) == load(CLEAN, encoding="utf-16")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("actors: {cuont: 1}", r"run.yaml:8: actors.cuont: no such setting.*'actors.count'"),
        ("batch_size: 1", "'learner.batch_size'"),
        ("queue: {kind: shufle}", "Did you mean 'shuffle'"),
        ("seed: 1.5", "whole number"),
        ("seed: true", "must be a number"),
        ("actors.envs: 1,000", "must be a number"),
        ("actors.envs: 0", "at least 1"),
        ("seed: 1\nseed: 2", "run.yaml:9: seed is already set at run.yaml:8"),
        ("agent.name: r2d2", "already set at run.yaml:3"),
        ("base: run.yaml", "cycle"),
        ("base: cartpole-impla", "run.yaml:8.*'cartpole-impala'"),
        ("queue:\n\tkind: fifo", "run.yaml:9.*tabs"),
        ("sequence: {length: 4, stride: 5}", "Lower the stride"),
        ("demos: {path: ., ratio: 0.5}", "log-probabilities that episode files lack"),
        ("agent.discount: {start: 0.9, end: 2}", "at most 1"),
        ("seed: !!python/object/apply:os.getpid []", "cannot use the tag"),
        ("env.kwargs: &a {b: *a}", "alias"),
        ("seed: " + "[" * 500, "nested"),
        pytest.param("#" * 5_000_000, "limit", id="long"),
        (
            "a: &a [1, 1]\n"
            + "".join(
                f"{'a' * n}: &{'a' * n} [*{'a' * (n - 1)}, *{'a' * (n - 1)}]\n"
                for n in range(2, 40)
            ),
            "20,000",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input_names_its_place_and_cause(extra, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN + extra)


def test_a_file_in_another_encoding_is_refused_with_the_fix():
    with pytest.raises(InputError, match=r"run\.yaml: at position .* Save the file as UTF-8"):
        load(CLEAN + "# café au lait", encoding="cp1252")


def test_all_problems_come_at_once():
    with pytest.raises(InputError) as error:
        load(CLEAN + "sead: 1\nsequence.stride: 99", "actors.envs=x", "oops")
    assert len(str(error.value).splitlines()) == 4


def test_bases_overrides_and_relative_paths(tmp_path):
    Path("deep").mkdir()
    Path("deep/a.yaml").write_text("base: pong-r2d2\ndemos.path: data\nenv.kwargs: {noop_max: 1}")
    changes = ["env.kwargs.Deep.er=1e3", "stop.env_steps=null", "agent.n_steps=2"]
    config = load("base: deep/a.yaml", *changes)
    expected = {
        "repeat_action_probability": 0,
        "noop_max": 1,
        "Deep": {"er": 1000},
        "use_fire_reset": False,
    }
    assert config.env.kwargs == expected and config.demos.path == str(tmp_path / "deep/data")
    assert (config.stop.env_steps, config.agent.n_steps, config.mix.fresh) == (None, 2, 0)


def test_schedules():
    config = load(CLEAN, "agent.entropy_cost={start: 1, end: 0}", "agent.entropy_cost.end=0.5")
    assert [config.agent.entropy_cost.at(n) for n in (0, 10**6, 10**10)] == [1, 0.75, 0.5]
    for agent in "impala", "r2d2":
        changed = load_config({"env.id": "a", "agent.name": agent}, "optimizer.learning_rate.end=1")
        assert changed.optimizer.learning_rate == Schedule(2e-3, 1, 100_000, "inverse_sqrt")
    assert Schedule(1, 0.01, 10, "exponential").at(5) == pytest.approx(0.1)
    assert Schedule(1, 0, 3, "cosine").at(1) == pytest.approx(0.75)
    assert [Schedule(1, 0, 3, "step").at(n) for n in range(5)] == [1, 1, 1, 0, 0]


@pytest.mark.parametrize("name", layers.presets())
def test_a_resolved_preset_reads_back_the_same(name):
    config = load_config(name, ["demos.path=.", "env.kwargs.label='1e3'"])
    assert load(yaml_reader.dump(config.to_dict())) == config


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from(sorted(schema(R2D2Settings))), VALUES, max_size=3))
def test_any_value_gives_a_config_or_an_input_error(changes):
    try:
        config = load_config("cartpole-r2d2", changes)
    except InputError as error:
        assert str(error)
    else:
        assert load_config(config.to_dict()) == config


@given(st.text("ab:-[]{}&*!<'\"|#?, \n1e.", max_size=30))
def test_any_text_gives_a_value_or_an_input_error(text):
    try:
        value = yaml_reader.plain(yaml_reader.parse(text, "text", []))
    except InputError as error:
        assert str(error).startswith("text")
    else:
        assert yaml_reader.parse(yaml_reader.dump(value), "text", []) == value


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text() == settings_page.page()


def test_a_long_value_that_is_aliased_many_times_is_refused():
    Path("a.yaml").write_text(f"env: {{kwargs: {{a: &a {'x' * 2**20}, b: [{'*a, ' * 10_000}]}}}}")
    with pytest.raises(InputError, match="expands to over 4 MiB"):
        load_config("a.yaml")


@pytest.mark.parametrize("agent", BUILT_IN)
def test_every_setting_that_can_follow_a_schedule_takes_one(agent):
    keys = [key for key, item in schema(BUILT_IN[agent][0]).items() if Schedule in item.kinds]
    entries = {key: {"start": 0.6, "end": 0.5} for key in keys} | {"agent.name": agent}
    config = load_without_agent(entries | {"env.id": "a"}, ())
    stored = by_dotted_key(config.to_dict())
    assert {stored[key]["start"] for key in keys} == {0.6}


def test_a_subclass_inherits_defaults_but_for_the_settings_that_it_declares():
    @dataclasses.dataclass(frozen=True)
    class Own(ImpalaSettings):
        defaults: ClassVar = {"sequence.burn_in": 8}
        trace_decay: float = setting(0.5, "Its own.")

    assert "agent.trace_decay" in ImpalaSettings.defaults.keys() - Own.defaults.keys()
    assert (Own.defaults["network.head_size"], Own.defaults["sequence.burn_in"]) == (64, 8)
