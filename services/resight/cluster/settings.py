"""Where Kafka and Redis are."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from resight.bus.kafka import Broker
from resight.errors import InputError
from resight.registry.redis_store import RedisStore
from resight.variables import Variables


class Settings(Variables, frozen=True):
    kafka: str = "127.0.0.1:9092"
    kafka_tls: bool = False
    kafka_ca: str | None = None
    kafka_user: str | None = None
    kafka_password: str | None = None
    kafka_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    redis: str = "127.0.0.1:6379"
    redis_ca: str | None = None
    redis_user: str | None = None
    redis_password: str | None = None
    prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]*$")] = ""
    partitions: Annotated[int, msgspec.Meta(ge=1)] = 12
    replicas: Annotated[int, msgspec.Meta(ge=-1)] = -1  # the broker's default
    max_lag_seconds: Annotated[float, msgspec.Meta(gt=0)] = 60
    checkpoint_seconds: Annotated[float, msgspec.Meta(ge=0)] = 10
    search_deadline_seconds: Annotated[float, msgspec.Meta(gt=0)] = 5

    def __post_init__(self) -> None:
        if bool(self.kafka_user) != bool(self.kafka_password):
            raise InputError("Set both RESIGHT_KAFKA_USER and RESIGHT_KAFKA_PASSWORD, or neither.")
        for certificate in filter(None, (self.kafka_ca, self.redis_ca)):
            if not Path(certificate).is_file():
                raise InputError(f"There is no certificate {certificate}.")

    def broker(self) -> Broker:
        transport = "SSL" if self.kafka_tls or self.kafka_ca else "PLAINTEXT"
        options: dict[str, Any] = {
            "bootstrap_servers": [server.strip() for server in self.kafka.split(",")],
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 2000,
            "security_protocol": f"SASL_{transport}" if self.kafka_user else transport,
            "ssl_cafile": self.kafka_ca,
        }
        if self.kafka_user:
            options["sasl_mechanism"] = self.kafka_mechanism
            options |= {"sasl_plain_username": self.kafka_user, "sasl_plain_password": self.kafka_password}
        return Broker(options, self.prefix)

    def store(self) -> RedisStore:
        return RedisStore(
            self.redis,
            prefix=self.prefix,
            user=self.redis_user,
            password=self.redis_password,
            ca=self.redis_ca,
        )
