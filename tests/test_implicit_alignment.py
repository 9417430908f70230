from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from estimators import quick
from hypothesis import given
from hypothesis import strategies as st
from stages import set_layer, tiny_problem

from skuda import ImplicitAlignmentDANN
from skuda._implicit_alignment.training import AlignmentStage, margin_disparity, ramp
from skuda._torch.layers import reverse_gradient
from skuda._torch.samplers import RowsByClass
from skuda.datasets import make_shifted_features


def aligned_stage(players, batch_size=12, **settings):
    settings = {"sampler": "aligned", "adversarial_weight": 1} | settings
    return AlignmentStage(replace(players, batch_size=batch_size), **settings)


def test_gradient_reversal_keeps_the_value_and_flips_the_gradient():
    x = torch.tensor([2.0, -3.0], requires_grad=True)
    y = reverse_gradient(x, 0.25)
    y.square().sum().backward()
    assert y.tolist() == [2, -3]
    assert x.grad.tolist() == [-1, 1.5]


def test_dann_loss_and_its_opposed_gradients_by_hand():
    players, _ = tiny_problem(2)
    stage = aligned_stage(players)
    set_layer(stage.adversary[0].layers[0], torch.eye(2))
    set_layer(stage.adversary[1], [[log(3), 0]])
    loss, _ = stage.step((torch.tensor([0]), torch.tensor([1])), 0.5).losses["discriminator"]
    assert loss.item() == pytest.approx(-log(3 / 4) - log(1 / 2))
    loss.backward()
    # The discriminator wants more of the source's unit, and the encoder wants less of it.
    assert stage.adversary[1].weight.grad[0, 0].item() == pytest.approx(-1 / 4)
    found = players.network.source_encoder.layers[0].bias.grad[0].item()
    assert found == pytest.approx(ramp(0.5) * log(3) / 4)


def test_mdd_loss_by_hand_with_and_without_the_mask():
    logits = torch.tensor([[2.0, 1, 0], [0, 1, 2]])
    adversary = torch.tensor([[3.0, 1, 4], [1, 2, 5]]).log()
    unmasked, _ = margin_disparity(logits, adversary, torch.tensor([True, True, True]))
    assert unmasked.item() == pytest.approx(-4 * log(3 / 8) - log(1 - 5 / 8))
    masked, _ = margin_disparity(logits, adversary, torch.tensor([True, True, False]))
    assert masked.item() == pytest.approx(-4 * log(3 / 4) - log(1 - 2 / 3))


@given(st.sets(st.integers(0, 7), min_size=3), st.integers(1, 3))
def test_an_aligned_batch_has_the_same_classes_on_both_sides(present, n_way):
    players, yt = tiny_problem(8, sorted(present))
    for source, target in aligned_stage(players, n_way=n_way).batches(5, 0):
        assert players.data.ys[source].equal(yt[target])
        assert yt[target].unique(return_counts=True)[1].tolist() == [12 // n_way] * n_way


def test_a_batch_is_topped_up_where_classes_have_no_target_row():
    players, _ = tiny_problem(4, [2])
    ((source, target),) = aligned_stage(players, n_way=3).batches(1, 0)
    assert len(target) == 12
    assert (players.data.ys[source] == 2).sum() == 4


def test_classes_follow_the_alignment_distribution():
    players, _ = tiny_problem()
    stage = aligned_stage(players, n_way=1, alignment=np.array([0.8, 0.2, 0]))
    classes = torch.stack([players.data.ys[source[0]] for source, _ in stage.batches(2000, 0)])
    np.testing.assert_allclose(classes.bincount(minlength=3) / 2000, [0.8, 0.2, 0], atol=0.03)


def test_pseudo_labels_are_refreshed():
    players, yt = tiny_problem(2)
    stage = aligned_stage(players)
    stage.batches(1, 0)
    set_layer(players.network.classifier, [[0.0, 1], [1, 0]])
    ((source, target),) = stage.batches(1, 0.5)
    assert players.data.ys[source].equal(1 - yt[target])


@pytest.mark.parametrize("discrepancy", ["dann", "mdd"])
def test_no_gradient_flows_from_a_pseudo_label(discrepancy):
    """Only the source's labels train the classifier, whichever target rows are in the batch."""
    gradients = []
    for target in ([0, 1, 2], [2, 2, 2]):
        players, _ = tiny_problem()
        stage = aligned_stage(players, discrepancy=discrepancy)
        step = stage.step((torch.tensor([0, 1, 2]), torch.tensor(target)), 0.5)
        sum(loss for loss, _ in step.losses.values()).backward()
        gradients.append(players.network.classifier.weight.grad)
    assert gradients[0].abs().sum() > 0
    assert gradients[0].equal(gradients[1])


@pytest.mark.parametrize(("sampler", "share"), [("random", 0.8), ("source_balanced", 1 / 3)])
def test_the_ablations_samplers(sampler, share):
    players, _ = tiny_problem()
    players.data.source_shares[:] = torch.tensor([0.8, 0.1, 0.1])
    ((source, _),) = aligned_stage(players, 3000, sampler=sampler).batches(1, 0)
    assert (players.data.ys[source] == 0).float().mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize(("sampler", "share"), [("random", 0.9), ("aligned", 0.5)])
def test_balanced_batches_drop_the_sources_shares(sampler, share):
    Xs, ys, Xt, _ = make_shifted_features(200, 50, 8, 2, source_prior=[9, 1], random_state=0)
    model = quick(ImplicitAlignmentDANN, init="source", sampler=sampler).fit(Xs, ys, Xt)
    assert model.history_[-1]["target_prior"][0] == pytest.approx(share)


def test_rows_are_drawn_by_weight_within_their_class():
    rows = RowsByClass(torch.tensor([1, 0, 1, 0]), 2, torch.tensor([3e-9, 5, 1e-9, 5]))
    drawn = rows.draw(torch.ones(4000, dtype=torch.long), torch.Generator().manual_seed(0))
    np.testing.assert_allclose(drawn.bincount(minlength=4) / 4000, [0.75, 0, 0.25, 0], atol=0.03)
