"""One update of the weights."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from resight.errors import ResightError
from trainer import processes
from trainer.devices import training_type
from trainer.losses.objective import Objective
from trainer.recipe import Schedule
from trainer.schedule import rate_share, scheduled_optimiser


class Stepper:
    def __init__(self, objective: Objective, schedule: Schedule, device: torch.device) -> None:
        self._objective = objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._schedule, self._device, self._type = schedule, device, training_type(device)
        own = objective.own_optimisers()
        self._main = scheduled_optimiser(objective, schedule, [p for each in own for p in _parameters(each)])
        self._optimisers = [self._main, *own]
        self._scaler = torch.GradScaler(device.type, enabled=self._type == torch.float16)
        self._losses: nn.Module = objective
        if processes.count() > 1:
            self._losses = DistributedDataParallel(objective, find_unused_parameters=True)

    def take(self, batch: Sequence[Tensor], epoch: float) -> dict[str, Tensor]:
        """Returns each loss before the update."""
        try:
            return self._take(batch, epoch)
        except torch.OutOfMemoryError as error:
            raise ResightError(
                f"A batch does not fit on {self._device}; lower the recipe's batches."
            ) from error

    def _take(self, batch: Sequence[Tensor], epoch: float) -> dict[str, Tensor]:
        for group in self._main.param_groups:
            group["lr"] = group["peak"] * rate_share(epoch, self._schedule)
        with torch.autocast(self._device.type, self._type, enabled=self._type != torch.float32):
            losses = self._losses(*(tensor.to(self._device, non_blocking=True) for tensor in batch))
        self._objective.zero_grad()
        self._scaler.scale(torch.stack([*losses.values()]).sum()).backward()
        if self._schedule.max_gradient_norm:
            self._scaler.unscale_(self._main)
            nn.utils.clip_grad_norm_(_parameters(self._main), self._schedule.max_gradient_norm)
        for optimiser in self._optimisers:
            self._scaler.step(optimiser)
        self._scaler.update()
        self._objective.finish_step()
        return {name: loss.detach() for name, loss in losses.items()}

    @property
    def rate(self) -> float:
        return float(self._main.param_groups[-1]["lr"])

    def state(self) -> dict[str, Any]:
        """All but the model's weights."""
        own = {name: v for name, v in self._objective.state_dict().items() if not name.startswith("model.")}
        optimisers = [optimiser.state_dict() for optimiser in self._optimisers]
        return {"objective": own, "optimisers": optimisers, "scaler": self._scaler.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self._objective.load_state_dict(self._objective.state_dict() | state["objective"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])


def _parameters(optimiser: torch.optim.Optimizer) -> list[nn.Parameter]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]
