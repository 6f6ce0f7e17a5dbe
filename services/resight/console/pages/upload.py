"""Takes a recording as a request's body, and answers with a line of JSON for each step of indexing it."""

import json
import os
import shutil
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import anyio
from starlette.responses import Response, StreamingResponse

from resight.console.pages.cameras import cameras_of
from resight.console.rendering import worded
from resight.console.scratch import upload_folder
from resight.console.visit import Visit
from resight.counting import counted
from resight.errors import IndexingError, InputError, ResightError
from resight.names import check_name
from resight.results import Progress

MAX_UPLOAD_BYTES = 16 << 30

_REPORT_SECONDS = 0.25


class _Indexing(Progress):
    """It goes on if the browser leaves."""

    def __init__(self) -> None:
        self.state: dict[str, object] = {"text": "Indexing…"}

    def advanced(self, path: Path, frames: int, expected_frames: int | None) -> None:
        share = min(1, frames / expected_frames) if expected_frames else None
        self.state = {"text": f"Indexing: {frames:,} frames read", "share": share}

    def run(self, index: Callable[[], str], path: Path, cleanup: ExitStack) -> None:
        outcome: dict[str, object] = {"text": "Indexing failed; see the server's log.", "end": "failed"}
        try:
            with cleanup:
                outcome = {"text": index(), "end": "done"}
        except ResightError as error:
            cause = error.results[0].error if isinstance(error, IndexingError) else error
            outcome["text"] = str(cause).replace(f"{path.parent}{os.sep}", "")
        finally:
            self.state = outcome


def show(visit: Visit) -> Response:
    cameras = cameras_of(visit)[0] if visit.caller.may("list_cameras") else []
    return visit.page("upload", cameras=cameras, max_bytes=MAX_UPLOAD_BYTES)


async def receive(visit: Visit) -> Response:
    name, camera, indexing = visit.text("name"), visit.text("camera").strip() or None, _Indexing()
    check_name(name, of="recording")
    if Path(name).name != name or name == "..":
        raise InputError(f"{name!r} is a path, not a file's name.")
    index = partial(
        visit.gallery.index,
        camera=camera,
        start=visit.time("start"),
        fps=visit.number("fps"),
        progress=indexing,
    )

    def summary() -> str:
        (done,) = index(path)
        if done.already_indexed:
            return "It was indexed already."
        notes = [*done.assumptions, *[f"{done.damaged:,} damaged parts were skipped"] * bool(done.damaged)]
        told = (worded(note, visit.zone) for note in notes)
        return "; ".join([f"Ready to search: {counted(done.sightings, 'sighting')}", *told]) + "."

    with ExitStack() as cleanup:
        path = cleanup.enter_context(upload_folder()) / name
        await _store(visit, path)
        threading.Thread(target=indexing.run, args=(summary, path, cleanup.pop_all()), daemon=True).start()

    async def steps() -> AsyncIterator[str]:
        while "end" not in (state := indexing.state):
            if visit.stopping.is_set():
                return
            yield json.dumps(state) + "\n"
            await anyio.sleep(_REPORT_SECONDS)
        yield json.dumps(state) + "\n"

    return StreamingResponse(steps(), media_type="application/x-ndjson")


async def _store(visit: Visit, path: Path) -> None:
    if "transfer-encoding" in visit.request.headers:
        raise InputError("An upload must state its Content-Length, so that the server can check for room.")
    # The gallery may share this disk, and needs room for what it makes of the recording.
    if 2 * int(visit.request.headers.get("content-length", 0)) > shutil.disk_usage(path.parent).free:
        raise ResightError("The server has too little room for this recording; use `resight index` instead.")
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for piece in visit.request.stream():
                await file.write(piece)
    except OSError as error:
        raise ResightError(f"The server cannot store the recording: {error.strerror}.") from None
    if modified := visit.number("modified"):  # its start, if nothing else tells
        with suppress(OverflowError, OSError):
            os.utime(path, (modified, modified))
