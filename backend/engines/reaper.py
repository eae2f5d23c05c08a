"""Kills the engines and the documents' readers when the app exits, even if the app was killed.

The app writes "+GROUP" and "-GROUP" lines to this program's input. That pipe closes however the app ends.
"""

import os
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
