"""On PYTHONPATH, makes each Python process read the file SLOW_FILE as from a slow disk.

At exit, a process appends its bytes read and its seeks to SLOW_LOG.
"""

import atexit
import builtins
import io
import os
import time

BYTES_PER_SECOND, SEEK_SECONDS = 40e6, 0.012
READ_AHEAD = 128 * 1024  # A jump this short is served by the system's read-ahead, with no seek.
_real_open, _totals = io.open, {"bytes": 0, "seeks": 0}


class SlowFile(io.FileIO):
    last_offset = 0

    def readinto(self, buffer):
        seeks = abs(self.tell() - self.last_offset) > READ_AHEAD
        count = super().readinto(buffer)
        self.last_offset = self.tell()
        _totals["bytes"] += count
        _totals["seeks"] += seeks
        time.sleep(count / BYTES_PER_SECOND + seeks * SEEK_SECONDS)
        return count

    readall = io.RawIOBase.readall
    read = io.RawIOBase.read


def _open(file, mode="r", *args, **options):
    if (
        mode == "rb"
        and not isinstance(file, int)
        and os.path.abspath(file) == os.environ["SLOW_FILE"]
    ):
        return io.BufferedReader(SlowFile(file))
    return _real_open(file, mode, *args, **options)


@atexit.register
def _write_log():
    with _real_open(os.environ["SLOW_LOG"], "a") as log:
        print(_totals["bytes"], _totals["seeks"], file=log)


builtins.open = io.open = _open
