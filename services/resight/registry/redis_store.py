"""The store in Redis: a hash for each section. It uses core commands only, so Valkey serves too."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis

from resight.errors import InputError, OutageError, ResightError
from resight.registry.state_file import Writes

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_PROBE_SECONDS = 0.25
_MAX_CONNECTIONS = 2048  # one for each thread; past its own 100, redis-py fails as if Redis were away
_LINES_AT_ONCE = 1000
_SCRUB_POLL_SECONDS = 0.05
_WRITE_IF = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
for n = 2, #KEYS do
  local key, value = ARGV[2 * n - 1], ARGV[2 * n]
  if value == '' then redis.call('HDEL', KEYS[n], key) else redis.call('HSET', KEYS[n], key, value) end
end
return 1
"""
_APPEND = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('RPUSH', KEYS[2], ARGV[4])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
"""
# From the clock, so that a number is not used twice even if Redis loses its data.
_RISE = """
local last = tonumber(redis.call('HGET', KEYS[1], ARGV[1]) or 0)
local next = math.max(last + 1, tonumber(redis.call('TIME')[1]))
redis.call('HSET', KEYS[1], ARGV[1], string.format('%d', next))
return next
"""
_PUT_IF_LATEST = """
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[3])
return 1
"""


class RedisStore:
    def __init__(
        self, url: str, *, prefix: str, user: str | None, password: str | None, ca: str | None
    ) -> None:
        self._prefix = f"{{{prefix}resight}}:"  # the braces keep a script's keys in one slot
        options: dict[str, Any] = {"ssl_ca_certs": ca} if ca else {}
        if ca and not url.startswith("rediss://"):
            raise InputError("RESIGHT_REDIS_CA needs an address that starts with rediss://.")
        try:
            clients: list[Any] = [
                redis.Redis.from_url(
                    url if "://" in url else f"redis://{url}",
                    username=user,
                    password=password,
                    socket_timeout=seconds,
                    socket_connect_timeout=seconds,
                    max_connections=_MAX_CONNECTIONS,
                    retry=None,
                    **options,
                )
                for seconds in (_TIMEOUT_SECONDS, _PROBE_SECONDS)
            ]
        except ValueError:  # its text can quote part of a password
            raise InputError(
                "Redis's address is HOST:PORT or a redis(s):// URL; put a password in RESIGHT_REDIS_PASSWORD."
            ) from None
        self._redis, self._impatient = clients

    def probe(self) -> None:
        """Raises at once where another call would wait out its timeout."""
        with _answering():
            self._impatient.ping()

    def check(self) -> None:
        """Refuses a server that may forget. Hosted ones that hide their settings are taken on trust."""
        with _answering():
            try:
                settings = self._redis.info("persistence") | self._redis.info("memory")
            except redis.ResponseError:
                settings = {}
        if "aof_enabled" not in settings:
            log.warning("Redis does not say whether it persists; make sure that it does.")
        elif not settings["aof_enabled"] or settings.get("maxmemory_policy", "noeviction") != "noeviction":
            raise ResightError(
                "Redis must keep its data: set `appendonly yes` and `maxmemory-policy noeviction`."
            )

    def items(self, section: str) -> dict[str, bytes]:
        with _answering():
            return {key.decode(): value for key, value in self._redis.hgetall(self._prefix + section).items()}

    def get(self, section: str, key: str) -> bytes | None:
        with _answering():
            value: bytes | None = self._redis.hget(self._prefix + section, key)
        return value

    def get_many(self, section: str, keys: Sequence[str]) -> dict[str, bytes]:
        with _answering():
            values = self._redis.hmget(self._prefix + section, keys) if keys else []
        return {key: value for key, value in zip(keys, values, strict=True) if value}

    def put(self, section: str, key: str, value: bytes) -> None:
        with _answering():
            self._redis.hset(self._prefix + section, key, value)

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        return self.write_if(section, key, old, {(section, key): new})

    def write_if(self, section: str, key: str, expected: bytes | None, writes: Writes) -> bool:
        places = [((section, key), expected), *writes.items()]
        hashes = [self._prefix + section for (section, _), _ in places]
        values = [each for (_, key), value in places for each in (key, value or b"")]
        with _answering():
            return bool(self._redis.eval(_WRITE_IF, len(hashes), *hashes, *values))

    def scrub(self) -> None:
        """Rewrites the log, and the snapshot if there is one. Replicas and backups keep their own."""
        with _answering():
            try:
                self._rewrite("BGREWRITEAOF", "aof_last_bgrewrite_status")
                if self._redis.config_get("save")["save"]:
                    self._rewrite("BGSAVE", "rdb_last_bgsave_status")
            except redis.ResponseError as error:
                raise ResightError(
                    f"The data has left Redis, but not its files; have them rewritten. It said: {error}"
                ) from error

    def _rewrite(self, command: str, status: str) -> None:
        def idle() -> Any:
            busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
            while any(map((state := self._redis.info("persistence")).get, busy)):
                time.sleep(_SCRUB_POLL_SECONDS)
            return state

        idle()  # one that is under way may have begun before the removal
        try:
            self._redis.execute_command(command)
        except redis.ResponseError as error:
            if "already in progress" not in str(error):  # if it is, it began since
                raise
        if idle()[status] != "ok":
            raise redis.ResponseError(f"{command} failed.")

    def append(self, section: str, key: str, old: bytes | None, new: bytes, line: bytes) -> bool:
        with _answering():
            keys = self._prefix + section, f"{self._prefix}{section}:lines"
            return bool(self._redis.eval(_APPEND, 2, *keys, key, old or b"", new, line))

    def lines(self, section: str, key: str) -> tuple[bytes | None, Iterator[bytes]]:
        name = f"{self._prefix}{section}:lines"
        with _answering():  # a pipeline is a transaction
            value, count = self._redis.pipeline().hget(self._prefix + section, key).llen(name).execute()

        def read() -> Iterator[bytes]:
            for start in range(0, count, _LINES_AT_ONCE):
                with _answering():
                    yield from self._redis.lrange(name, start, min(start + _LINES_AT_ONCE, count) - 1)

        return value, read()

    def put_all(self, section: str, values: dict[str, bytes]) -> None:
        """All of them or none."""
        with _answering():
            self._redis.hset(self._prefix + section, mapping=values)

    def clear(self, section: str) -> None:
        with _answering():
            self._redis.unlink(self._prefix + section)

    def now(self) -> float:
        with _answering():
            seconds, microseconds = self._redis.time()
        return float(seconds + microseconds / 1e6)

    def rise(self, key: str) -> int:
        """A number above any that this key has given."""
        with _answering():
            return int(self._redis.eval(_RISE, 1, self._prefix + "numbers", key))

    def is_latest(self, key: str, number: int) -> bool:
        return self.get("numbers", key) == b"%d" % number

    def put_if_latest(self, section: str, key: str, value: bytes, number: int) -> bool:
        """Writes only if nobody has called `rise` for the key since it gave this number."""
        with _answering():
            keys = self._prefix + "numbers", self._prefix + section
            return bool(self._redis.eval(_PUT_IF_LATEST, 2, *keys, key, number, value))


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except redis.AuthenticationError as error:
        raise ResightError("Redis refuses RESIGHT_REDIS_USER and RESIGHT_REDIS_PASSWORD.") from error
    except redis.exceptions.NoPermissionError as error:
        raise ResightError(f"Redis refuses: {error}") from error
    except redis.RedisError as error:
        raise OutageError(f"Redis does not answer: {error}") from error
