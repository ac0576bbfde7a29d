"""A whole episode as the environment gave it, and the checks that one from a file must pass."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.secrets import fingerprint, variable_fingerprints, without_secrets
from r2d2.config.variables import as_written
from r2d2.data import codec, masks
from r2d2.data.spec import Arrays, EnvSpec, Leaf

_SLACK = 0.25  # Of half a Box's width.


class Episode(NamedTuple):
    observations: Arrays  # T + 1 of each of the spec's observation fields.
    actions: list[np.ndarray]  # T of each leaf, in the environment's units.
    rewards: np.ndarray  # float64[T]
    terminated: bool  # Otherwise it was truncated.

    def rows(self, spec: EnvSpec) -> Arrays:
        index = np.arange(len(self.rewards) + 1)
        last = index == len(self.rewards)
        actions = codec.encode_actions(spec, self.actions)
        return {
            **self.observations,
            **{name: np.concatenate([x, np.zeros_like(x[:1])]) for name, x in actions.items()},
            "reward": np.concatenate([[0], self.rewards], dtype=np.float32),
            "first": index == 0,
            "last": last,
            "terminal": last & self.terminated,
            "valid": np.ones_like(last),
        }

    def within(self, limit: int | None) -> "Episode":
        """The episode as a time limit would have cut it."""
        if limit is None or len(self.rewards) <= limit:
            return self
        observations = {name: values[: limit + 1] for name, values in self.observations.items()}
        return Episode(observations, [a[:limit] for a in self.actions], self.rewards[:limit], False)

    def to_fields(self, spec: EnvSpec) -> dict[str, Any]:
        """The fields that files store, named as in Minari, with dots for nesting."""
        fields: dict[str, Any] = {}
        for leaf in spec.observations:
            values = self.observations[leaf.name("observation")]
            as_text = leaf.kind == "text" and leaf.sequence is None
            fields[leaf.name("observations")] = codec.texts(values) if as_text else values
        for leaf, values in zip(spec.actions, self.actions, strict=True):
            fields[leaf.name("actions")] = values
        if spec.mask:
            fields["action_mask"] = self.observations["mask"][:, codec.real_options(spec)]
        last = np.arange(len(self.rewards)) == len(self.rewards) - 1
        ends = {"terminations": last & self.terminated, "truncations": last & (not self.terminated)}
        return fields | {"rewards": self.rewards} | ends


def preprocessing(settings: EnvSettings) -> dict[str, Any]:
    """The settings that act inside the environment, and so cannot apply to stored episodes."""
    wrappers = [
        {name.rpartition(":")[2]: as_written(arguments) for name, arguments in wrapper.items()}
        for wrapper in settings.wrappers
    ]
    return without_secrets({"wrappers": wrappers, "action_repeat": settings.action_repeat})


def provenance(settings: EnvSettings) -> dict[str, Any]:
    """What a recording says of where it comes from."""
    return preprocessing(settings) | {"problem": problem(settings)}


def problem(settings: EnvSettings) -> list[dict[str, Any]]:
    """Each task's simulator: its name, and its arguments with a fingerprint in place of a text."""

    def shown(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): shown(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(shown, value))
        return f"#{fingerprint(value)}" if isinstance(value, str) else value

    found = []
    for own in settings.of_each_task():
        written = without_secrets(as_written(own.kwargs))
        variables = variable_fingerprints(own.kwargs)
        found.append({"id": own.id.rpartition(":")[2], "kwargs": shown(written) | variables})
    return found


def from_fields(fields: dict[str, Any], spec: EnvSpec) -> Episode:
    """Raises BadValue, naming the field, unless the fields are one episode of this spec."""
    rewards = _checked(fields, _scalar("float64"), "rewards", None)
    steps = len(rewards)
    ends = {"terminations": _checked(fields, _scalar("bool"), "terminations", steps)}
    if "truncations" in fields:
        ends["truncations"] = _checked(fields, _scalar("bool"), "truncations", steps)
    for name, flags in ends.items():
        if flags[:-1].any():
            raise codec.BadValue(f"{name} is true at step {flags.argmax()}, before the last step")
    observations = {
        leaf.name("observation"): _checked(fields, leaf, "observations", steps + 1)
        for leaf in spec.observations
        if leaf.sequence is None
    }
    for leaves in spec.sequences().values():
        observations |= _sequence(fields, leaves, steps + 1)
    codec.check_links(spec, observations)
    actions = [_within_bounds(_checked(fields, x, "actions", steps), x) for x in spec.actions]
    if spec.mask:
        observations["mask"] = _masks(fields, spec, actions)
    return Episode(observations, actions, rewards, bool(ends["terminations"][-1]))


def _masks(fields: dict[str, Any], spec: EnvSpec, actions: list[np.ndarray]) -> np.ndarray:
    """One for each observation. A file may lack the first (from `reset`) or the last.

    The actions show which. Where they fit both ways, an option is allowed if either allows it.
    """
    steps, given = len(actions[0]), fields.get("action_mask")
    short = given is not None and np.shape(given)[:1] == (steps,)
    flags = Leaf((), "box", (sum(spec.choices),), "float64", (-np.inf,), (np.inf,))
    if given is not None and np.asarray(given).dtype.kind == "f":  # Added to logits, maybe.
        fields = {"action_mask": np.maximum(given, -1)}
    found = list(_checked(fields, flags, "action_mask", steps + (not short)))
    ways = [[None, *found], [*found, None]] if short else [found]
    taken, fitting = codec.encode_actions(spec, actions)["action.discrete"].T, []
    for mask in (masks.encode(spec, way) for way in ways):
        pairs = zip(codec.by_choice(spec, mask[:-1]), taken, strict=True)
        forbidden = np.any([~own[np.arange(steps), index] & own.any(1) for own, index in pairs], 0)
        fitting += [] if forbidden.any() else [mask]
    if not fitting:
        step = forbidden.argmax()
        raise codec.BadValue(f"actions breaks the mask at step {step} (see env.mask_key)")
    return np.any(fitting, 0)


def _within_bounds(actions: np.ndarray, leaf: Leaf) -> np.ndarray:
    """A little past its bounds is rounding or noise. Far past them, the units are others."""
    low, high = (x.reshape(leaf.shape) for x in leaf.bounds())
    clipped = actions.clip(low, high).astype(actions.dtype)
    far = np.abs(actions - clipped) > _SLACK * codec.centre_and_radius(leaf)[1].reshape(leaf.shape)
    if far.any():
        step, *place = np.argwhere(far)[0]
        raise codec.BadValue(
            f"{leaf.name('actions')} holds {actions[far][0]:g} at step {step}, far outside its Box "
            f"from {low[*place]:g} to {high[*place]:g}. Store actions in the environment's units"
        )
    return clipped


def _sequence(fields: dict[str, Any], leaves: list[Leaf], rows: int) -> Arrays:
    """A file may be padded to any number of items, and with any numbers."""
    *items, flags = leaves
    room = np.shape(fields.get(flags.name("observations"), ()))[1:2] or flags.shape
    present = _checked(fields, replace(flags, shape=room), "observations", rows) > 0
    arrays = {}
    for leaf in items:
        name, shape = leaf.name("observations"), (rows, *room, *leaf.shape[1:])
        if np.shape(fields.get(name, ())) != shape:
            raise codec.BadValue(f"{name} must be there, with the shape {shape}")
        leaf = replace(leaf, kind="box") if leaf.kind == "text" else leaf  # Stored as bytes.
        real = np.asarray(fields[name])[present]
        real = _checked({name: real}, leaf.item, "observations", None) if len(real) else real
        arrays[leaf.name("observation")], arrays[flags.name("observation")] = codec.padded(
            np.split(real, present.sum(1).cumsum()[:-1]), leaf, "observations"
        )
    return arrays


def _scalar(dtype: str) -> Leaf:
    return Leaf((), "box", (), dtype, (-np.inf,), (np.inf,))


def _checked(fields: dict[str, Any], leaf: Leaf, root: str, rows: int | None) -> np.ndarray:
    name = leaf.name(root)
    if name not in fields:
        raise codec.BadValue(f"{name} is missing (it has {', '.join(fields) or 'nothing'})")
    if fields[name] is None:
        raise codec.BadValue(f"{name} holds pickled objects, which are not loaded. Save numbers")
    given = np.asarray(fields[name])
    if given.ndim == 0 or len(given) == 0:
        raise codec.BadValue(f"{name} must have an entry for each step")
    if rows is not None and len(given) != rows:
        raise codec.BadValue(
            f"{name} has {len(given)} entries where {rows} are needed: an episode has as many "
            "actions and flags as rewards, and one more observation"
        )
    if given.dtype.kind not in ("U" if leaf.kind == "text" else "biuf"):
        raise codec.BadValue(f"{name} has the type {given.dtype}, which its space cannot hold")
    if given.dtype.kind == "f" and not np.isfinite(given).all():
        step = np.argwhere(~np.isfinite(given))[0, 0]
        raise codec.BadValue(f"{name} holds NaN or infinity at step {step}")
    return codec.column(given, leaf, root)
