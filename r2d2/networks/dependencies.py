"""What the tensors of a traced graph are computed from."""

from collections.abc import Iterable

from r2d2.data.batch import Tensor


def sources(tensors: Iterable[Tensor], values_only: bool = True) -> set[str]:
    """The names of the ops that they depend on. A use of a mere shape counts if asked for."""
    found: set[str] = set()
    waiting = [tensor.op for tensor in tensors]
    while waiting:
        op = waiting.pop()
        if op.name not in found and not (values_only and op.type in ("Shape", "ZerosLike")):
            found.add(op.name)
            waiting += [tensor.op for tensor in op.inputs]
    return found
