"""Sightings, alerts and audit entries as files that other programs read."""

import csv
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import accumulate, chain, groupby, islice, pairwise
from typing import TYPE_CHECKING, Any, TextIO

from resight.errors import InputError
from resight.names import printable
from resight.results import AuditEntry, Box, Recording, Sighting
from resight.times import local_text

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_BOX_COLUMNS = ("x", "y", "width", "height")
_FORMULA_STARTS = ("=", "+", "-", "@")


def plain(item: DataclassInstance) -> dict[str, Any]:
    """Its fields as JSON holds them, without paths and pictures."""
    values = {field.name: getattr(item, field.name) for field in fields(item) if field.repr}
    return {
        name: value.isoformat(timespec="microseconds") if isinstance(value, datetime) else value
        for name, value in values.items()
    }


def write_jsonl(items: Iterable[DataclassInstance], out: TextIO) -> None:
    out.writelines(json.dumps(plain(item)) + "\n" for item in items)


def write_csv(sightings: Iterable[Sighting], out: TextIO) -> None:
    names = [field.name for field in fields(Sighting) if field.repr and field.name != "box"]
    cells = ([*(row[name] for name in names), *row["box"]] for row in map(plain, sightings))
    _write_rows([*names, *_BOX_COLUMNS], cells, out)


def write_records_csv(
    result: type[DataclassInstance], items: Iterable[DataclassInstance], out: TextIO
) -> None:
    _write_rows(
        [field.name for field in fields(result) if field.repr], (plain(i).values() for i in items), out
    )


def write_audit_csv(entries: Iterable[AuditEntry], out: TextIO) -> None:
    rows = (plain(entry) | {"details": json.dumps(entry.details, ensure_ascii=False)} for entry in entries)
    _write_rows([field.name for field in fields(AuditEntry)], (row.values() for row in rows), out)


def write_audit_text(entries: Iterable[AuditEntry], out: TextIO) -> None:
    """What users wrote is quoted, so that it cannot pass for another column or entry, or steer a terminal."""
    for entry in entries:
        who = f"{entry.who!r} ({entry.role} {entry.token_id} at {entry.origin})"
        notes = {"reason": entry.reason, **entry.details}
        columns = (
            str(entry.number),
            local_text(entry.time),
            who if entry.token_id else f"{entry.who!r} (local)",
            entry.operation + ("" if entry.allowed else " REFUSED"),
            " ".join(f"{name}={value!r}" for name, value in notes.items() if value),
        )
        print(*map(printable, columns), sep="\t", file=out)


def _write_rows(names: Iterable[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    first = list(islice(rest := iter(rows), 1))  # a refusal comes before the header does
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(names)
    writer.writerows(map(_as_text, row) for row in chain(first, rest))


def _as_text(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a name or a reason as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value


def write_mot(sightings: Iterable[Sighting], recordings: Sequence[Recording], out: TextIO) -> None:
    """MOTChallenge rows for one camera. Its recordings follow each other, as if they were one video."""
    cameras = sorted({recording.camera for recording in recordings})
    if len(cameras) > 1:
        raise InputError(
            f"A MOT file holds one camera; choose with --camera, from {', '.join(cameras[:10])}."
        )
    ends = accumulate((recording.frames for recording in recordings), initial=0)
    starts = {recording.id: start for recording, start in zip(recordings, ends, strict=False)}
    for recording, tracks in groupby(enumerate(sightings, 1), lambda track: track[1].recording_id):
        for frame, track, box in heapq.merge(*(_every_frame(*track) for track in tracks)):
            corners = ",".join(f"{value:.1f}" for value in box)
            out.write(f"{starts[recording] + frame},{track},{corners},1,-1,-1,-1\n")


def _every_frame(track: int, sighting: Sighting) -> Iterator[tuple[int, int, Sequence[float]]]:
    points: dict[int, Box] = dict(sighting.path)
    for (first, before), (last, after) in pairwise(points.items()):
        for frame in range(first, last):
            share = (frame - first) / (last - first)
            yield frame, track, [old + share * (new - old) for old, new in zip(before, after, strict=True)]
    yield sighting.path[-1][0], track, sighting.path[-1][1]
