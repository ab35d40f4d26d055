"""A service's rate limit, shared by consecutive and concurrent processes."""

import hashlib
import time
from collections.abc import Mapping

from filelock import FileLock

from sasya.core.errors import SasyaError
from sasya.core.local_cache import get_cache_directory

MAX_WAIT_SECONDS = 300


class ServiceError(SasyaError):
    """A request got no valid response. This does not mean that the record is absent."""


class RateLimiter:
    """`limits` maps a window, in seconds, to the maximum number of requests that start in it."""

    def __init__(self, url: str, limits: Mapping[int, int]) -> None:
        directory = get_cache_directory() / "requests-v1"
        directory.mkdir(parents=True, exist_ok=True)
        url_hash = hashlib.sha256(url.encode()).hexdigest()[:16]
        self._log_path, self._pause_path = (
            directory / f"{url_hash}.log",
            directory / f"{url_hash}.pause",
        )
        self._lock, self._limits = FileLock(directory / f"{url_hash}.lock"), limits
        self._log_path.touch()

    def pause(self, seconds: float) -> None:
        """Block all requests for `seconds`, in this process and in others."""
        with self._lock:
            self._pause_path.write_text(f"{time.time() + seconds:.3f}")

    def acquire(self) -> None:
        """Wait until a request may start, and count it."""
        with self._lock:
            start_times = self._log_path.read_bytes().split()[-max(self._limits.values()) :]
            ready_time = float((self._pause_path.exists() and self._pause_path.read_text()) or 0)
            for window, max_requests in self._limits.items():
                if len(start_times) >= max_requests:
                    ready_time = max(ready_time, float(start_times[-max_requests]) + window)
            if (delay := ready_time - time.time()) > MAX_WAIT_SECONDS:
                until = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(ready_time + 60))
                raise ServiceError(f"its rate limit allows no request until {until}")
            time.sleep(max(0, delay))
            # Rounded up, so that the log never lets a later request start early.
            self._log_path.write_bytes(b"\n".join([*start_times, b"%.3f" % (time.time() + 0.001)]))
