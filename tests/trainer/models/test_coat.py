import math

import numpy as np
import pytest
import torch
import torchvision
from torch.nn import functional
from torch.testing import assert_close

from trainer.export.tracing import trace
from trainer.losses.instance_matching import UNLABELLED, InstanceMatching
from trainer.losses.person_search import PersonSearchObjective
from trainer.models.coat.heads import Exchange
from trainer.models.coat.regions import best, moved, offsets_to, roi_align, survivors, survivors_by_products
from trainer.recipe import load_recipe

SMALL = ("coat-small", "model.height=96", "model.width=128")


def random_boxes(frames, count, room, size):
    corners = torch.rand(frames, count, 2) * room
    return torch.cat([corners, corners + 1 + torch.rand(frames, count, 2) * size], 2)


def test_roi_align_agrees_with_torchvision():
    maps, boxes = torch.randn(2, 5, 12, 17), random_boxes(2, 9, room=6, size=5)
    assert_close(
        roi_align(maps, boxes, 4), torchvision.ops.roi_align(maps, list(boxes), 4, 1, 2, aligned=True)
    )


@pytest.mark.parametrize("threshold", [0.4, 0.7])
def test_the_exported_suppression_keeps_the_same_boxes(threshold):
    boxes = random_boxes(3, 1000, room=100, size=60)
    assert 0 < survivors(boxes, threshold).mean() < 1
    assert torch.equal(survivors_by_products(boxes, threshold), survivors(boxes, threshold))


def test_an_exported_graph_ranks_no_more_boxes_than_tensorrt_can():
    class Ranking(torch.nn.Module):
        def forward(self, pictures):
            boxes = pictures.float().reshape(-1, 7500, 4)
            return best(boxes[..., 0], boxes, 6000)[0]

    graph = trace(
        Ranking().eval(), np.zeros((2, 100, 100, 3), np.uint8), ["scores"], any_size=False, optimise=True
    )
    assert graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value == 3840


def test_proposals_keep_their_order_when_every_chance_rounds_to_one(untrained):
    model = untrained(*SMALL, "model.proposals=[40, 20]")
    anchors = torch.tensor([[3.0 * n, 0, 3 * n + 2, 50] for n in range(40)])
    logits = 30.0 + torch.randperm(40)[None]
    proposals = model.propose(anchors, logits, torch.zeros(1, 40, 4))
    assert_close(proposals, anchors[logits.topk(20).indices])


def test_offsets_move_boxes_onto_their_targets():
    boxes, targets = random_boxes(2, 20, room=50, size=40)
    assert_close(
        moved(boxes, offsets_to(targets, boxes), torch.tensor([100, 100])), targets, atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_exchange_shuffles_one_strip_among_boxes(seed):
    torch.manual_seed(seed)
    maps = torch.randn(9, 3, 5, 5)
    result = Exchange.draw(maps).apply(maps)
    assert torch.equal(result.sort(0).values, maps.sort(0).values)
    rows, columns = (result != maps).any(0).any(0).nonzero().T
    assert sorted([len(rows.unique()), len(columns.unique())]) == [1, 5]


def test_an_embedding_has_unit_length_whatever_the_other_boxes(untrained):
    model, maps, boxes = untrained(*SMALL), torch.randn(1, 256, 6, 8), random_boxes(1, 5, room=50, size=40)
    vectors = model.describe(maps, boxes)
    assert_close(vectors.norm(dim=1), torch.ones(5))
    assert_close(model.describe(maps, boxes[:, :1]), vectors[:1])


def test_identity_losses_do_not_reach_the_first_step(untrained):
    objective = PersonSearchObjective(untrained(*SMALL), 2, load_recipe("coat-small")).train()
    batch = torch.rand(1, 96, 128, 3) * 255, random_boxes(1, 3, room=40, size=50)[0]
    losses = objective(*batch, torch.tensor([0, 1, UNLABELLED]), torch.zeros(3))
    sum(loss for name, loss in losses.items() if name.startswith(("instance", "cross"))).backward()
    reached = [
        any(p.grad is not None and p.grad.any() for p in s.parameters()) for s in objective.model.steps
    ]
    assert reached == [False, True, True]


def test_instance_matching_with_empty_memories_or_no_labels():
    matching, vectors = InstanceMatching(5, 3, 4), functional.normalize(torch.randn(2, 4))
    assert matching(vectors, torch.tensor([1, UNLABELLED])) == pytest.approx(math.log(8))
    assert matching(vectors, torch.tensor([UNLABELLED] * 2)) == 0
    assert matching(vectors[:0], torch.zeros(0, dtype=torch.long)) == 0


def test_remembering_updates_its_rows_alone_and_the_queue_wraps():
    matching, vectors = InstanceMatching(3, 2, 4), functional.normalize(torch.randn(5, 4))
    matching.remember(vectors[:3], [1, 1, UNLABELLED])
    matching.remember(vectors[3:], [UNLABELLED] * 2)
    assert_close(matching.memory[1], functional.normalize(vectors[0] + vectors[1], dim=0))
    assert not matching.memory[[0, 2]].any()
    assert torch.equal(matching.memory[3:], vectors[[4, 3]])
