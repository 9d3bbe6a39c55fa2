import brute
import torch

from matfuse.nn import GroupFusion


def test_means_are_unbiased_and_an_absent_modality_is_one(backend):
    """The published code sums into a buffer of ones, so that the mean of 5 and 5 is 5.5."""
    fusion = GroupFusion(1, 1, width=1, size=0.5)
    torch.nn.init.ones_(fusion.linear_3d.weight)
    torch.nn.init.constant_(fusion.linear_2d.weight, 2)
    near, far = [0.0, 0, 0], [3.0, 0, 0]
    x_3d = torch.tensor([[5.0], [5]])
    x_2d = torch.tensor([[4.0], [-8], [3]])
    output, batch = fusion(x_3d, torch.tensor([near, near]), x_2d, torch.tensor([near, near, far]))
    assert output.tolist() == [[5, 4], [1, 6]]
    assert batch.tolist() == [0, 0]


def test_outputs_and_gradients_match_projecting_each_point(backend):
    fusion = GroupFusion(5, 7, width=4)
    x_3d = torch.randn(30, 5, requires_grad=True)
    x_2d = torch.randn(50, 7, requires_grad=True)
    pos = torch.rand(80, 3)
    batch = torch.cat([brute.make_batch(20, 10), brute.make_batch(15, 35)])
    actual, group_batch = fusion(x_3d, pos[:30], x_2d, pos[30:], batch[:30], batch[30:])

    def compute_mean(linear, rows):
        return linear(rows.relu()).mean(0) if len(rows) else torch.ones(4)

    groups = [torch.tensor(group) for group in brute.list_voxel_groups(pos, 0.24, batch)]
    expected_3d = torch.stack([compute_mean(fusion.linear_3d, x_3d[group[group < 30]]) for group in groups])
    expected_2d = torch.stack([compute_mean(fusion.linear_2d, x_2d[group[group >= 30] - 30]) for group in groups])
    expected = torch.cat([expected_3d, expected_2d], 1)
    leaves = [x_3d, x_2d, *fusion.parameters()]
    assert group_batch.tolist() == [batch[group[0]] for group in groups]
    brute.assert_all_close(*(brute.compute_with_gradients(output, *leaves) for output in (actual, expected)))
