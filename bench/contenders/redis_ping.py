"""The floor for a read from Redis: one round trip that asks for nothing."""

import socket

from bench.worker import Watch


def ping(watch: Watch, port: int, seconds: float) -> None:
    with socket.create_connection(("127.0.0.1", port)) as connection:

        def exchange(command: bytes) -> None:
            connection.send(command)
            assert connection.recv(16) == b"+PONG\r\n"

        watch.time_calls(exchange, [b"*1\r\n$4\r\nPING\r\n"] * 1000, seconds)
