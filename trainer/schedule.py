"""The optimiser, and its learning rates over a run."""

import math
from collections.abc import Collection
from typing import Any

import torch
from timm.optim import param_groups_layer_decay
from torch import nn

from trainer.losses.objective import Objective
from trainer.recipe import Schedule


def scheduled_optimiser(
    objective: Objective, schedule: Schedule, leave_out: Collection[nn.Parameter]
) -> torch.optim.Optimizer:
    """Each group's `peak` is its rate once warm."""
    backbone: Any = objective.model.backbone
    if schedule.layer_decay < 1:
        exempt = backbone.no_weight_decay()
        groups: list[dict[str, Any]] = param_groups_layer_decay(
            backbone, schedule.weight_decay, no_weight_decay_list=exempt, layer_decay=schedule.layer_decay
        )
    else:
        groups = [{"params": list(backbone.parameters()), "lr_scale": 1}]
    for group in groups:
        group["peak"] = schedule.learning_rate * group.pop("lr_scale")
    taken = {*backbone.parameters(), *leave_out}
    head = [parameter for parameter in objective.parameters() if parameter not in taken]
    groups.append({"params": head, "peak": schedule.head_learning_rate})
    if schedule.optimiser == "sgd":
        # Not fused: that leaves the momentum uninitialised if float16 overflows in the first step.
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=schedule.weight_decay)
    kind = torch.optim.AdamW if schedule.optimiser == "adamw" else torch.optim.Adam
    return kind(groups, weight_decay=schedule.weight_decay, fused=True)


def rate_share(epoch: float, schedule: Schedule) -> float:
    """A straight rise, then tenfold drops or half a cosine down to zero."""
    warmup = schedule.warmup_epochs
    if epoch < warmup:
        return schedule.warmup_from + (1 - schedule.warmup_from) * epoch / warmup
    if schedule.drops:
        return 0.1 ** sum(epoch >= drop for drop in schedule.drops)
    return (1 + math.cos(math.pi * (epoch - warmup) / (schedule.epochs - warmup))) / 2
