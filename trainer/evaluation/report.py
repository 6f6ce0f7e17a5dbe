"""One self-contained page: the figures, their curves, and the worst queries as pictures."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from resight.atomic import atomically
from resight.pictures import encode_jpeg
from trainer.datasets.labelled import Crop
from trainer.evaluation.retrieval import Scores

ANSWERS = 8  # shown for each query

_WORST = 12
_RANKS = range(1, 21)
_STYLE = """
body { font: 15px system-ui; margin: 2rem auto; max-width: 60rem }
.curves { max-width: 100% }
.row img { height: 112px; margin-right: 4px; border-bottom: 5px solid #c62828 }
.row img.right { border-color: #2e7d32 }
.row img.query { border-color: #555; margin-right: 24px }
"""


@dataclass(frozen=True)
class Result:
    title: str
    scores: Scores
    answers: Callable[[Crop], list[Crop]] | None = None  # a query's best; only a match has its identity
    preface: str = ""

    def __str__(self) -> str:
        return f"{self.title}: {self.preface}{self.scores}"


def write_report(path: Path, model: str, results: Sequence[Result]) -> None:
    parts = [f'<!doctype html><meta charset="utf-8"><title>{escape(model)}</title><style>{_STYLE}</style>']
    parts.append(f"<h1>{escape(model)}</h1>")
    for result in results:
        parts.append(f"<h2>{escape(result.title)}</h2><p>{escape(f'{result.preface}{result.scores}')}</p>")
        parts.append(
            _image(_curves(result.scores), "png", "curves", "CMC, and each query's average precision")
        )
        if result.answers is None:
            continue
        parts.append(
            "<h3>The worst queries</h3><p>Each query, then its best answers; green marks a match.</p>"
        )
        for outcome in sorted(result.scores.outcomes, key=lambda outcome: outcome.average_precision)[:_WORST]:
            query = outcome.query
            first = (
                f"first match at {outcome.first_rank:.0f}" if outcome.first_rank < np.inf else "never found"
            )
            parts.append(
                f"<p>{escape(query.path.name)}: AP {100 * outcome.average_precision:.1f}, {first}</p>"
            )
            answers = [
                _crop(c, "right" if c.identity == query.identity else "wrong") for c in result.answers(query)
            ]
            parts.append(f'<div class="row">{_crop(query, "query")}{"".join(answers)}</div>')
    with atomically(path) as draft:
        draft.write_text("\n".join(parts), "utf-8", errors="replace")


def _curves(scores: Scores) -> bytes:
    figure = Figure((9, 3), layout="constrained")
    cmc, precision = figure.subplots(1, 2)
    cmc.plot(_RANKS, [scores.rank(rank) for rank in _RANKS], marker=".")
    cmc.set(xlabel="Rank", ylabel="Queries matched, %", xticks=[1, 5, 10, 15, 20])
    values = sorted(100 * outcome.average_precision for outcome in scores.outcomes)
    precision.plot(np.linspace(0, 100, len(values)), values)
    precision.set(xlabel="Queries from worst to best, %", ylabel="Average precision, %")
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def _crop(crop: Crop, role: str) -> str:
    return _image(encode_jpeg(crop.read(), longest_side=160), "jpeg", role, f"{role}: {crop.path.name}")


def _image(data: bytes, kind: str, role: str, text: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return f'<img class="{role}" alt="{escape(text)}" title="{escape(text)}" src="{source}">'
