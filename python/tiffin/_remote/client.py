"""JSON over kept-alive HTTP connections to one server."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import select
import ssl
import time
import urllib.parse
import weakref
from typing import Any

from tiffin import errors
from tiffin._definition import JsonObject

_NUMBERS = {
    "timeout": 30.0,
    "connection_pool_size": 50.0,
    "connection_idle_timeout": 300.0,
    "connection_retries": 3.0,
}
_SETTINGS = ("type", "path", "cert", "token", *_NUMBERS)

_ERRORS: dict[int, type[errors.TiffinError]] = {
    **dict.fromkeys((400, 401, 403, 413, 422), errors.InvalidError),
    **dict.fromkeys((408, 429, 502, 503, 504), errors.UnavailableError),
    404: errors.NotFoundError,
}

Idle = list[tuple[http.client.HTTPConnection, int, float]]  # With its process, and since when.


class Client:
    """`settings` is the online_store section. Nothing is connected to until it is needed."""

    def __init__(self, settings: JsonObject, repo_path: str) -> None:
        if unknown := settings.keys() - _SETTINGS:
            raise _bad_setting(min(unknown), f"is not known; there are {', '.join(_SETTINGS)}")
        self._timeout, self._pool_size, self._idle_timeout, self._retries = (
            _number(settings, name) for name in _NUMBERS
        )
        self._url = _address(settings.get("path", "http://localhost:6566"))
        self._tls = _tls(self._url, settings.get("cert"), repo_path)
        self._headers = {"Content-Type": "application/json", "Tiffin-Values": "exact"}
        self._token = str(settings.get("token", "")).strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise _bad_setting("token", "holds a character that no token has")
        if self._token:
            self._headers["Authorization"] = f"Bearer {self._token}"
        # Only ever popped and appended to, which needs no lock that a fork could inherit held.
        self._idle: Idle = []
        weakref.finalize(self, _close_all, self._idle)

    def post(self, path: str, body: JsonObject, *, repeatable: bool) -> Any:
        """A request that is not `repeatable` is never sent twice."""
        content = json.dumps(body, separators=(",", ":")).encode()
        failures = 0
        while True:
            connection, sent = self._take(), False
            try:
                if connection.sock is None:
                    connection.connect()
                sent = True
                status, reply = self._exchange(connection, path, content)
            except (OSError, http.client.HTTPException) as error:
                connection.close()
                may_retry = isinstance(error, ConnectionError) and (repeatable or not sent)
                if not may_retry or failures >= self._retries:
                    raise self._unreachable(error, unsure=sent and not repeatable) from None
                time.sleep(min(0.02 * (2**failures - 1), 1))
                failures += 1
            else:
                self._give_back(connection)
                return self._read(status, reply)

    def _exchange(
        self, connection: http.client.HTTPConnection, path: str, content: bytes
    ) -> tuple[int, bytes]:
        # A server that refuses a request may hang up before it has read it, and still says why.
        with contextlib.suppress(ConnectionError):
            connection.request("POST", self._url.path.rstrip("/") + path, content, self._headers)
        response = connection.getresponse()
        return response.status, response.read()

    def _take(self) -> http.client.HTTPConnection:
        while True:
            try:
                connection, process, since = self._idle.pop()
            except IndexError:
                break
            is_stale = 0 < self._idle_timeout < time.monotonic() - since
            if process == os.getpid() and not is_stale and not _has_hung_up(connection):
                return connection
            connection.close()
        if self._tls is None:
            return http.client.HTTPConnection(self._url.netloc, timeout=self._timeout or None)
        return http.client.HTTPSConnection(
            self._url.netloc, timeout=self._timeout or None, context=self._tls
        )

    def _give_back(self, connection: http.client.HTTPConnection) -> None:
        if connection.sock is not None and len(self._idle) < self._pool_size:
            self._idle.append((connection, os.getpid(), time.monotonic()))
        else:
            connection.close()

    def _read(self, status: int, reply: bytes) -> Any:
        try:
            parsed = json.loads(reply or b"null")
        except ValueError:
            parsed = None
        if status == http.HTTPStatus.OK:
            return parsed
        detail = parsed.get("detail") if isinstance(parsed, dict) else None
        message = str(detail or reply[:300].decode(errors="replace"))
        if self._token:
            message = message.replace(self._token, "<token>")
        if status in (http.HTTPStatus.UNAUTHORIZED, http.HTTPStatus.FORBIDDEN):
            message += " (the SDK sends online_store.token)"
        kind = _ERRORS.get(status, errors.TiffinError)
        raise kind(f"the server at {self._url.geturl()} answered {status}: {message}")

    def _unreachable(self, error: Exception, *, unsure: bool) -> errors.UnavailableError:
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = f"{error.verify_message}; set online_store.cert to its certificate's file"
        elif isinstance(error, TimeoutError):
            reason = f"none came in {self._timeout:g} seconds, which is online_store.timeout"
        else:
            said = getattr(error, "strerror", None) or type(error).__name__
            reason = f"{said}; check that `tiffin serve` is running there"
        doubt = ". The write may or may not have been made" if unsure else ""
        return errors.UnavailableError(f"no answer from {self._url.geturl()}: {reason}{doubt}")


def _bad_setting(name: str, problem: str) -> errors.InvalidError:
    return errors.InvalidError(f"online_store.{name} of a remote store {problem}")


def _number(settings: JsonObject, name: str) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if 0 <= (number := float(settings.get(name, _NUMBERS[name]))) <= 1e6:
            return number
    raise _bad_setting(name, "must be a number from 0 to 1000000")


def _address(path: object) -> urllib.parse.SplitResult:
    """The error does not show the URL, which may hold a password."""
    with contextlib.suppress(ValueError):
        url = urllib.parse.urlsplit(str(path))
        is_plain = not (url.query or url.fragment or "@" in url.netloc or " " in url.geturl())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and is_plain:
            return url
    raise _bad_setting("path", "must be a URL such as http://localhost:6566, with no password")


def _tls(url: urllib.parse.SplitResult, cert: str | None, repo_path: str) -> ssl.SSLContext | None:
    if url.scheme == "http":
        if cert:
            raise _bad_setting("cert", "has no effect unless the path starts with https://")
        return None
    try:
        return ssl.create_default_context(cafile=os.path.join(repo_path, cert) if cert else None)
    except OSError as error:
        raise _bad_setting("cert", f"cannot be read from {cert}: {error.strerror}") from None


def _has_hung_up(connection: http.client.HTTPConnection) -> bool:
    """An idle connection has nothing to say but goodbye."""
    poll = select.poll()
    poll.register(connection.sock, select.POLLIN)
    return bool(poll.poll(0))


def _close_all(idle: Idle) -> None:
    for connection, _, _ in idle:
        connection.close()
