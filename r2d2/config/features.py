"""Which features go with which forms of simulator and which agents.

A feature applies, or its run is refused before it starts. The checks, docs/features.md and a test
of each cell all come from this table.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.schedule import ends
from r2d2.errors import InputError

SEQUENCES = "a Sequence observation"


class Form(StrEnum):
    SINGLE = "a single environment"
    GAME = "a game"
    RESETTABLE = "a batch that can reset one stream"
    BATCH = "a batch that cannot reset one stream"
    ATARI = "Atari"
    OFFLINE = "offline training"


@dataclass(frozen=True)
class Feature:
    key: str  # Its setting.
    off: str = "null"  # The value that turns it off, as an override has it.
    forms: Mapping[Form, str] = field(default_factory=dict)  # Those that refuse it, and why.
    agents: Callable[[Any], bool] = lambda agent: True  # Whether these settings' agent has it.
    needs: str = ""  # What the other agents lack.
    is_on: Callable[[Any], bool] = bool  # By the setting's value.
    fix: str = ""  # In place of turning it off.
    # A stored run of format 3 or before may have had it to no effect. It still resumes.
    once_ignored: bool = False

    @property
    def advice(self) -> str:
        return self.fix or f"Set {self.key}={self.off}."


def _batches(reason: str) -> dict[Form, str]:
    return dict.fromkeys([Form.RESETTABLE, Form.BATCH], reason)


def _only_games(*also: Form) -> dict[Form, str]:
    others = [form for form in Form if form not in (Form.GAME, *also)]
    return dict.fromkeys(others, "it is for a PettingZoo game")


def _has_policy(agent: AgentSettings) -> bool:
    """A user's own agent is asked when its loss is traced."""
    return agent.needs_behaviour or ":" in agent.name


def _has_critic(agent: AgentSettings) -> bool:
    return hasattr(agent, "discount") and not agent.acts_on_values


def _off_policy(agent: AgentSettings) -> bool:
    return not agent.needs_behaviour


def _learns_from_rewards(agent: AgentSettings) -> bool:
    return agent.name != "bc"


_NO_EPISODES = "it plays no episodes"
_CLONE_THEM = "Clone the episodes with agent.name=bc, and pass that run as init.from."
_EPISODE_FILES = "a loss that does without the log-probabilities that episode files lack"
_LOG_PROBABILITIES = "the log-probabilities of the policy that acted"
_NO_POLICY_ACTS = {Form.OFFLINE: f"episode files lack {_LOG_PROBABILITIES}"}

FEATURES = (
    Feature(
        "env.time_limit",
        forms={Form.BATCH: "a stream that is cut would go on. Build the limit into it"},
    ),
    Feature(
        "env.action_repeat",
        "1",
        {Form.ATARI: "ALE repeats actions itself, by env.kwargs.frameskip"},
        is_on=lambda times: times > 1,
    ),
    Feature("env.wrappers", forms={Form.ATARI: "ALE does its own preprocessing, by env.kwargs"}),
    Feature(
        "env.controls",
        forms=_batches("it resets its streams itself") | {Form.ATARI: "its reset has no options"},
    ),
    Feature("env.tasks", forms=_batches("each stream must be able to change its task alone")),
    Feature(
        "env.curriculum",
        "none",
        _batches("it needs env.tasks") | {Form.OFFLINE: _NO_EPISODES},
        is_on=lambda kind: kind != "none",
        once_ignored=True,
    ),
    Feature("env.processes"),
    Feature("env.threads", "false"),
    Feature(
        SEQUENCES,
        forms=_batches("it has no batched form") | {Form.ATARI: "it shows pictures"},
        fix="Give single environments.",
    ),
    Feature(
        "env.critic_keys",
        forms={Form.ATARI: "it shows one picture"},
        agents=lambda agent: not agent.acts_on_values,
        needs="a policy that acts without its values",
        fix="Set agent.name=ppo, or set env.critic_keys=null and leave those parts out with "
        "env.observation_keys.",
    ),
    Feature(
        "constraints",
        forms={Form.OFFLINE: "episode files hold no costs"},
        agents=_has_critic,
        needs="a critic, and a policy that is evaluated as it acts in training",
        fix="Set agent.name=ppo, or remove the constraints.",
    ),
    Feature(
        "goals.relabel",
        "0",
        {
            Form.GAME: "the other players' moves were for other goals",
            Form.ATARI: "it has no goals",
            Form.OFFLINE: "episode files hold no `info` for `compute_reward`",
        },
        agents=lambda agent: _off_policy(agent) and _learns_from_rewards(agent),
        needs="values that learn from goals that it has not pursued, as those of r2d2 and sac do",
        once_ignored=True,
    ),
    Feature("players.policies", forms=_only_games(Form.OFFLINE)),
    Feature(
        "players.opponents",
        "latest",
        _only_games() | {Form.OFFLINE: _NO_EPISODES},
        is_on=lambda kind: kind == "pool",
        once_ignored=True,
    ),
    Feature(
        "eval.against",
        forms=_only_games(Form.OFFLINE),
        is_on=lambda against: against not in (None, "self"),
    ),
    Feature("log.episodes", "false", {Form.OFFLINE: _NO_EPISODES}, once_ignored=True),
    Feature(
        "demos.ratio",
        agents=_off_policy,
        needs=_EPISODE_FILES,
        is_on=lambda ratio: max(ends(ratio)) > 0,
        fix=_CLONE_THEM,
    ),
    Feature(
        "replay.prefill",
        forms={Form.OFFLINE: "nothing is replayed"},
        agents=_off_policy,
        needs=_EPISODE_FILES,
    ),
    Feature(
        "optimizer.target_kl",
        "0",
        _NO_POLICY_ACTS,
        _has_policy,
        _LOG_PROBABILITIES,
        once_ignored=True,
    ),
    Feature("filter.max_kl", "null", _NO_POLICY_ACTS, _has_policy, _LOG_PROBABILITIES),
    Feature(
        "curiosity.kind",
        "none",
        agents=_learns_from_rewards,
        needs="a loss that reads rewards",
        is_on=lambda kind: kind != "none",
        once_ignored=True,
    ),
)
BY_KEY = {feature.key: feature for feature in FEATURES}


def asked(sections: Mapping[str, Any]) -> list[str]:
    """The keys of the features that these sections of a config turn on. One must be `env`."""
    found = []
    for feature in FEATURES:
        section, _, name = feature.key.partition(".")
        if section not in sections or (feature.once_ignored and not sections["env"].strict):
            continue
        if feature.is_on(getattr(sections[section], name) if name else sections[section]):
            found.append(feature.key)
    return found


def refused_by_form(keys: Iterable[str], form: Form) -> Iterator[tuple[str, str]]:
    """Yields the key and the problem."""
    for key in keys:
        if reason := BY_KEY[key].forms.get(form):
            yield key, f"{key} does not go with {form}: {reason}. {BY_KEY[key].advice}"


def refused_by_agent(keys: Iterable[str], agent: AgentSettings) -> Iterator[tuple[str, str]]:
    for key in keys:
        feature = BY_KEY[key]
        if agent.name and not feature.agents(agent):
            yield (
                key,
                f"{agent.name} cannot have {key}, which needs {feature.needs}. {feature.advice}",
            )


def refuse(keys: Iterable[str], form: Form) -> None:
    if problems := [problem for _, problem in refused_by_form(keys, form)]:
        raise InputError("\n".join(problems))
