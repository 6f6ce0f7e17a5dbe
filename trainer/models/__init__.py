"""Networks. Each takes pictures as bundles do: B×H×W×3 RGB in 0–255."""

import msgspec

from resight.errors import InputError
from trainer import recipe
from trainer.models.baseline import Baseline
from trainer.models.coat.cascade import Coat
from trainer.models.csda import CsdaNet
from trainer.models.dffrrid import Dffrrid
from trainer.models.embedder import Embedder
from trainer.models.scpnet import ScpNet
from trainer.models.transformer import TransformerEmbedder
from trainer.models.vehicle import VehicleNet

Model = Embedder | Coat


def build_model(architecture: recipe.Architecture, *, pretrained: bool = True) -> Model:
    """`pretrained=False` saves the download when the caller has weights of its own."""
    if not pretrained:
        architecture = msgspec.structs.replace(architecture, pretrained=False)
    match architecture:
        case recipe.Transformer():
            return TransformerEmbedder(architecture)
        case recipe.Baseline():
            return Baseline(architecture)
        case recipe.Csda():
            return CsdaNet(architecture)
        case recipe.Dffrrid():
            return Dffrrid(architecture)
        case recipe.Vehicle():
            return VehicleNet(architecture)
        case recipe.Scpnet():
            return ScpNet(architecture)
        case recipe.Coat():
            return Coat(architecture)
        case recipe.Light():
            raise InputError("A light detector is trained and exported by `python -m trainer distil`.")
