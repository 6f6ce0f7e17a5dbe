"""Each family's recipe, cut down to train in a second or two."""

from trainer.recipe import load_recipe

_SHORT = ["model.pretrained=false", "schedule.epochs=1", "schedule.warmup_epochs=0.2"]
_CROPS = ["model.backbone=test_resnet", "batches.identities=8", "batches.epoch=identities"]
TINY = {
    "dinov2": [*_CROPS, "model.backbone=test_vit", "model.height=32", "model.width=16"],
    "baseline-small": [*_CROPS, "model.height=64", "model.width=32"],
    "csda-small": [*_CROPS, "model.height=64", "model.width=32"],
    "dffrrid-small": [*_CROPS, "model.width=16", "model.part_channels=16"],
    "vehicle-small": [*_CROPS, "model.height=48", "model.width=32", "model.pyramid_channels=32"],
    "scpnet-small": [*_CROPS, "model.width=32"],
    "coat-small": [
        _CROPS[0],
        "model.height=96",
        "model.width=128",
        "model.head_channels=32",
        "batches.frames=2",
    ],
}


def tiny_recipe(name, *overrides):
    return load_recipe(name, [*_SHORT, *TINY[name], *overrides])


def options(name, *overrides):
    return [f"--set={setting}" for setting in (*_SHORT, *TINY[name], *overrides)]
