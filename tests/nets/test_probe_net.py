import pytest
import torch

from matfuse.nets.probes import Head, ProbeNet


@pytest.mark.parametrize(("typical_logit", "expected"), [(4, [0, 0.15, 0.3]), (0, [0, 0, 0])])
def test_low_logits_raise_the_novelty_of_samples_at_one_distance(typical_logit, expected):
    network = ProbeNet({"position": 1, "evidence": 1}, [Head(["evidence"], ["position"])], 2).requires_grad_(False)
    network.detectors[0].references = torch.ones(1, 1)
    network.linear.weight.copy_(torch.tensor([[1, 0], [-1, 0]]))
    network.linear.bias.zero_()
    network.typical_logits.fill_(typical_logit)
    _, novelties = network.predict_with_novelty(position=torch.ones(3, 1), evidence=torch.tensor([[9.0], [-2], [0]]))
    assert novelties[:, 0].tolist() == pytest.approx(expected)
