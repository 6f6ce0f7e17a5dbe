"""Some of an index's blocks in memory, laid out for faiss to scan a camera at a time. It never changes."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from resight.likeness import Floats
from resight.matcher.codebook import AXES, BITS, PAIRS, Codebook
from resight.matcher.coding import ENTRY
from resight.matcher.cohorts import Numbers

Mask = NDArray[np.bool_]

_ROWS_FOR_A_THREAD = 2_000_000
_STRETCH = 4096  # rows; they arrive roughly in order of time, so a time filter skips most stretches whole


class Candidates(NamedTuple):
    keys: NDArray[np.int64]
    cohorts: Numbers
    values: Floats  # each one's estimated product with the query, plus its cohort's bias


@dataclass(frozen=True)
class Segment:
    after: int  # it holds blocks of later versions than this
    spans: dict[int, slice]  # the rows of each block that is still current
    alive: Mask
    sizes: Numbers  # the living rows of each cohort
    keys: NDArray[np.int64]
    cohorts: NDArray[np.int32]
    first_seen_ns: NDArray[np.int64]
    last_seen_ns: NDArray[np.int64]
    times_ns: NDArray[np.int64]  # the earliest and the latest in each stretch of rows
    lists: Any  # faiss.IndexIVFPQFastScan, whose raw methods have no types

    @classmethod
    def of(cls, blocks: Iterable[tuple[int, bytes]], codebook: Codebook, *, after: int) -> Segment:
        stored, spans = bytearray(), {}
        for number, block in blocks:
            start = len(stored) // ENTRY.itemsize
            stored += block
            spans[number] = slice(start, len(stored) // ENTRY.itemsize)
        entries = np.frombuffer(stored, ENTRY)
        keys, first, last, cohorts, codes = (entries[name].copy() for name in ENTRY.names or ())
        del entries, stored  # before faiss makes two more copies
        sizes = np.bincount(cohorts)
        lists = _pack(codes, cohorts, sizes, codebook)
        starts = np.arange(0, len(keys), _STRETCH)
        times = np.stack([np.minimum.reduceat(first, starts), np.maximum.reduceat(last, starts)])
        return cls(after, spans, np.ones(len(keys), bool), sizes, keys, cohorts, first, last, times, lists)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def seen_between(self, since_ns: int, until_ns: int) -> Mask:
        passing = np.zeros(len(self.keys), bool)
        earliest, latest = self.times_ns
        if len(stretches := np.flatnonzero((latest >= since_ns) & (earliest <= until_ns))):
            rows = slice(stretches[0] * _STRETCH, (stretches[-1] + 1) * _STRETCH)
            overlapping = (self.last_seen_ns[rows] >= since_ns) & (self.first_seen_ns[rows] <= until_ns)
            passing[rows] = overlapping & self.alive[rows]
        return passing

    def without(self, blocks: set[int]) -> Segment:
        if not (gone := blocks & self.spans.keys()):
            return self
        alive, sizes, spans = self.alive.copy(), self.sizes.copy(), self.spans.copy()
        for span in map(spans.pop, gone):
            alive[span] = False
            sizes -= np.bincount(self.cohorts[span], minlength=len(sizes))
        return replace(self, alive=alive, sizes=sizes, spans=spans)


class Selection:
    """A segment's rows that pass a filter."""

    def __init__(self, segment: Segment, cohorts: Mask, times_ns: tuple[int, int] | None) -> None:
        self._segment, passing = segment, segment.alive
        wanted = cohorts[: len(segment.sizes)]
        self.cohorts = np.flatnonzero(wanted & (segment.sizes > 0))
        self.size = int(segment.sizes[self.cohorts].sum())
        if times_ns:
            passing = segment.seen_between(*times_ns)
            self.size = int(np.count_nonzero(passing if wanted.all() else wanted[segment.cohorts[passing]]))
        self._bits = np.packbits(passing, bitorder="little")

    def best(self, projected: Floats, biases: Floats, count: int) -> Candidates:
        """Best first."""
        sizes = self._segment.sizes[self.cohorts]
        threads = min(os.process_cpu_count() or 1, int(sizes.sum()) // _ROWS_FOR_A_THREAD, len(sizes))
        scan = partial(self._scan, projected, biases, min(count, self.size))
        if threads < 2:
            values, rows = scan(self.cohorts)
        else:  # faiss gives one query one thread
            by_size = self.cohorts[np.argsort(sizes)]
            with ThreadPoolExecutor(threads) as pool:
                found = pool.map(scan, [by_size[n::threads].copy() for n in range(threads)])
                values, rows = map(np.concatenate, zip(*found, strict=True))
        best = np.argsort(-values)[:count]
        rows = rows[best]
        return Candidates(self._segment.keys[rows], self._segment.cohorts[rows].astype(np.intp), values[best])

    def _scan(
        self, projected: Floats, biases: Floats, count: int, cohorts: Numbers
    ) -> tuple[Floats, NDArray[np.int64]]:
        values, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        selector = faiss.IDSelectorBitmap(len(self._bits), faiss.swig_ptr(self._bits))
        options = faiss.SearchParametersIVF()
        options.nprobe, options.sel = len(cohorts), selector
        given: list[NDArray[Any]] = [projected, cohorts, biases[cohorts], values, rows]
        query, *arrays = map(faiss.swig_ptr, given)
        # The Python wrapper takes no options. A list's "coarse distance" is added to each of its rows.
        self._segment.lists.search_preassigned_c(1, query, count, *arrays, False, options)
        return values[rows >= 0], rows[rows >= 0]


def _pack(codes: NDArray[np.uint8], cohorts: NDArray[np.int32], sizes: Numbers, codebook: Codebook) -> Any:
    plain: Any = faiss.IndexIVFPQ(
        faiss.IndexFlatIP(AXES), AXES, max(len(sizes), 1), PAIRS, BITS, faiss.METRIC_INNER_PRODUCT
    )
    plain.pq, plain.is_trained, plain.ntotal = codebook.quantizer, True, len(codes)
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(cohorts.astype(np.min_scalar_type(len(sizes))), kind="stable")
    for number, rows in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        if len(rows):
            own = codes.take(rows, 0)
            plain.invlists.add_entries(number, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(own))
    lists: Any = faiss.IndexIVFPQFastScan(plain)
    lists.orig_invlists, lists.referenced_objects = None, plain.referenced_objects
    return lists
