"""Turns what a Redis holds into input for `redis-cli --pipe`. It runs in Feast's environment."""

from typing import Any

import redis

from bench.worker import Watch


def dump(watch: Watch, port: int, path: str) -> int:
    client = redis.Redis("127.0.0.1", port)
    keys, pipeline = client.keys(), client.pipeline(transaction=False)
    for key in keys:
        pipeline.hgetall(key)
    with open(path, "wb") as file:
        for key, fields in zip(keys, pipeline.execute(), strict=True):
            words: list[Any] = [b"HSET", key, *(word for pair in fields.items() for word in pair)]
            file.write(b"*%d\r\n" % len(words))
            file.writelines(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
    return len(keys)
