"""Runs one decoder in a child process: reads a pickled call from stdin, and writes the pickled result to stdout."""

import os
import pickle
import sys

from backend.errors import BoothError

if __name__ == "__main__":
    os.nice(10)  # one large file must not slow everybody's turns
    decode, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = decode(*arguments)
    except BoothError as refusal:
        result = refusal
    pickle.dump(result, sys.stdout.buffer)
