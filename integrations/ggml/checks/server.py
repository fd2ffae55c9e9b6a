"""Starts llama-server, and asks it for completions."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

HOST = "127.0.0.1"


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    seconds_to_first_token: float = 0

    def answer(self, prompt: list[int], length: int) -> Iterator[bytes]:
        """The JSON of each piece of a greedy completion, as it arrives. The last has the timings."""
        connection = http.client.HTTPConnection(HOST, self.port)
        request = {"prompt": prompt, "n_predict": length, "stream": True, "ignore_eos": True, "temperature": 0}
        try:
            connection.request("POST", "/completion", json.dumps(request))
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise ConnectionError(response.read().decode())
            yield from (line.removeprefix(b"data:") for line in response if line.startswith(b"data:"))
        finally:
            connection.close()

    def await_first_token(self) -> None:
        while self.process.poll() is None:
            try:
                list(self.answer([300] * 32, 1))
                return
            except ConnectionError:
                time.sleep(0.02)
        raise ChildProcessError("it ended")


@contextmanager
def serving(options: list[str], variables: dict[str, str]) -> Iterator[Server]:
    """Ends the program with the server's log if that fails."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    # Its cache of prompts on the host would grow on any backend.
    command = ["llama-server", *options, "--host", HOST, "--port", str(port), "--cache-ram", "0"]
    start = time.monotonic()
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log) as process,
    ):
        try:
            server = Server(process, port)
            server.await_first_token()
            server.seconds_to_first_token = time.monotonic() - start
            yield server
        except OSError as error:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed: {error}\n{log.read()[-2000:].decode(errors='replace')}")
        finally:
            process.kill()
