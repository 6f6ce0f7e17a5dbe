"""Scores a recipe's model as it is before any training: an ImageNet backbone under random heads."""

import argparse
from pathlib import Path

import torch

from trainer.datasets import load_dataset
from trainer.evaluation.results import results_of
from trainer.models import build_model
from trainer.recipe import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    recipe = load_recipe(options.recipe, options.set)
    torch.manual_seed(recipe.seed)
    print(*results_of(build_model(recipe.model), load_dataset(options.dataset), "test", torch.device("cpu")))


if __name__ == "__main__":
    main()
