"""A trace of some updates, for TensorBoard's profiler."""

from pathlib import Path

from r2d2.devices.tensorflow_start import import_tensorflow

_WARM_UP_UPDATES = 10


class Profile:
    def __init__(self, folder: Path, updates: int) -> None:
        self._folder, self._wanted, self._seen, self._tracing = folder, updates, 0, False

    def updated(self) -> None:
        self._seen += 1
        if self._wanted and self._seen == _WARM_UP_UPDATES:
            import_tensorflow().profiler.experimental.start(str(self._folder))
            self._tracing = True
        elif self._seen == _WARM_UP_UPDATES + self._wanted:
            self.close()

    def close(self) -> None:
        if self._tracing:
            self._tracing = False
            import_tensorflow().profiler.experimental.stop()
