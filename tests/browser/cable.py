"""A network between the browser and the app, which a test can cut or stall."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Cable(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.url, self._port = f"http://127.0.0.1:{self.server_address[1]}", urlsplit(url).port
        self._flowing, self._is_cut, self._ends = threading.Event(), False, []
        self.mend()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.cut()
        self.shutdown()
        self.server_close()

    def cut(self):
        self._is_cut = True
        self._flowing.set()
        for end in self._ends:
            _hang_up(end)

    def stall(self):
        self._flowing.clear()

    def mend(self):
        self._is_cut = False
        self._flowing.set()

    def finish_request(self, browser, _):
        if not self._is_cut:
            with socket.create_connection(("127.0.0.1", self._port)) as app:
                self._ends += [browser, app]
                if self._is_cut:  # while it was connecting
                    return
                threading.Thread(target=self._carry, args=(app, browser), daemon=True).start()
                self._carry(browser, app)

    def _carry(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                target.sendall(data)
        self._flowing.wait()
        _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
