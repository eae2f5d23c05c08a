"""The helper's process. It reads pickled calls from a socket, runs each in a thread, and sends back the results."""

import os
import pickle
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection

from backend.errors import BoothError, SetupError

_THREADS = 32  # more than its callers use at once, so that a download or a long file holds up no other call
_SECONDS_BETWEEN_HEARTBEATS = 1


def serve(connection: Connection) -> None:
    sending, threads = threading.Lock(), ThreadPoolExecutor(_THREADS)

    def send(message: object) -> None:
        with sending, suppress(OSError):
            connection.send(message)

    def answer(number: int, call: bytes) -> None:
        try:
            function, arguments = pickle.loads(call)
            del call  # it can hold a large file
            send((number, function(*arguments), None))
        except (BoothError, SetupError) as error:
            send((number, None, error))
        except Exception as error:  # a library's own error may not unpickle
            failure = RuntimeError(str(error))
            failure.add_note(traceback.format_exc())
            send((number, None, failure))

    def beat() -> None:
        while True:
            send(None)
            time.sleep(_SECONDS_BETWEEN_HEARTBEATS)

    threading.Thread(target=beat, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            threads.submit(answer, *connection.recv())
    os._exit(0)  # the app has gone, and no download is worth waiting for


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
