"""Closed sets of names and stated limits. Light enough for `--help` to import."""

from typing import Literal, get_args

Kind = Literal["person", "vehicle"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Precision = Literal["int8", "bf16", "fp16", "fp32"]

Role = Literal["ingest", "detector", "embedder", "matcher"]
PORTS: dict[Role, int] = {"matcher": 50051, "ingest": 50052, "detector": 50053, "embedder": 50054}

TokenRole = Literal["viewer", "operator", "ingest", "admin"]
TOKEN_ROLES: tuple[TokenRole, ...] = get_args(TokenRole)

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_ADDRESS = "127.0.0.1:50051"
MATCHER_LOCK = "matcher.lock"  # in a shard's folder
DEFAULT_TOP = 10
MAX_EXAMPLES = 32  # pictures and sightings in one search
MAX_TOP = 1000
MAX_PICTURE_BYTES = 64 << 20
MAX_CROPS = 256  # in one request
MAX_REJECTED = 1000  # sightings, in one search
MAX_ANCHORS = 200  # the likely matches that a route starts from
MAX_TRAVEL_SECONDS = 86_400
MAX_WATCHES = 10_000
MAX_WEBHOOKS = 16
DEFAULT_WATCH_DAYS, MAX_WATCH_DAYS = 7, 366
MAX_ERASED = 1000  # sightings named in one request
MAX_MASKS, MAX_CORNERS = 32, 64  # for a camera, and for a mask
DEFAULT_RETENTION_DAYS, MAX_RETENTION_DAYS = 30, 36_500
