"""Everything that Prometheus can scrape, and the plain port that it shares with probes."""

from collections.abc import Callable, Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import (
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    make_wsgi_app,
    start_http_server,
)

from resight.errors import ResightError
from resight.names import host_and_port

disable_created_metrics()  # type: ignore[no-untyped-call]

CAMERA_HEALTHY = Gauge("resight_camera_healthy", "1 while a camera's video arrives.", ["camera"])
CAMERA_FRAMES = Counter("resight_camera_frames", "Frames read from a camera.", ["camera"])
CAMERA_BYTES = Counter("resight_camera_bytes", "Bytes of video read from a camera.", ["camera"])
SKIPPED_FRAMES = Counter("resight_skipped_frames", "Live frames never looked at.", ["camera", "stage"])
HURRIED_FRAMES = Counter("resight_hurried_frames", "Live frames seen with fewer detections.", ["camera"])
LAG_MESSAGES = Gauge("resight_lag_messages", "Messages not yet processed.", ["topic", "partition"])
LAG_SECONDS = Gauge("resight_lag_seconds", "How long the last message waited.", ["topic", "partition"])
EXPIRED = Counter("resight_expired_messages", "Messages that Kafka dropped before they were read.", ["topic"])
REJECTED = Counter("resight_rejected_messages", "Messages that were unusable and set aside.", ["topic"])
OUTAGES = Counter("resight_outages", "Times that work was restarted because Kafka or Redis failed.")
SIGHTING_SECONDS = Histogram(
    "resight_sighting_latency_seconds",
    "From a live tracklet's first frame to its being searchable.",
    buckets=(0.25, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 30, 120),
)
SEARCH_SECONDS = Histogram("resight_search_seconds", "How long a search took.")
INCOMPLETE_SEARCHES = Counter(
    "resight_incomplete_searches", "Searches that some shard could not fully answer."
)
WEBHOOK_FAILURES = Counter("resight_webhook_failures", "Attempts to deliver an alert that failed.")


def serve_metrics(address: str | None, ready: Callable[[], bool] = lambda: True) -> None:
    """`/health` says that the process lives, and `/ready` that it takes calls. No path needs a token."""
    if not address:
        return
    host, port = host_and_port(address)
    try:
        server, _ = start_http_server(port, host.strip("[]"))
    except OSError as error:
        raise ResightError(f"Cannot serve metrics on {address}: {error.strerror}.") from error
    scrape = make_wsgi_app()

    def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] not in ("/health", "/ready"):
            return list(scrape(request, respond))
        status = "200 OK" if request["PATH_INFO"] == "/health" or ready() else "503 Service Unavailable"
        respond(status, [("Content-Type", "text/plain")])
        return [status.encode()]

    server.set_app(answer)
