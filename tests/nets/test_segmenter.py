import torch

from matfuse.models.segmenter import build_probes
from matfuse.nets.backbone import StageOutput
from matfuse.nets.segmenter import APPEARANCE, Segmenter, TileCells, pool_regions


def create_segmenter():
    probes = build_probes(None, {"color_1": 3 * 16, "relief": 2 * 9}, 4)
    probes.std.uniform_(0.5, 2)
    return Segmenter(probes, {APPEARANCE: 16, "relief": 8}).requires_grad_(False)


def create_parts():
    color = StageOutput(torch.randn(3, 16, 8, 8), class_token=torch.randn(3, 16))
    return {"color_1": color, APPEARANCE: color, "relief": StageOutput(torch.randn(3, 9, 8, 8))}


def test_cell_logits_are_the_tiles_logits_plus_the_gradient_of_the_cells_weight():
    segmenter, parts, heads = create_segmenter(), create_parts(), torch.arange(3)

    def compute_logits(cell_weights):
        weights, statistics = cell_weights.softmax(0), {}
        for name in ("color_1", "relief"):
            part = parts[name]
            cells = part.feature_map.flatten(2)
            mean = cells @ weights
            std = ((cells - mean[..., None]).square() @ weights).sqrt()
            statistics[name] = torch.cat([mean, std, *([part.class_token] if name == "color_1" else [])], 1)
        return segmenter.probes(**statistics)[torch.arange(3), heads]

    uniform = torch.zeros(64)
    expected = compute_logits(uniform)[..., None] + 64 * torch.autograd.functional.jacobian(compute_logits, uniform)
    actual = segmenter.encode_tiles(parts, heads).scores[:, :-1].flatten(2)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_a_head_ignores_the_embedding_of_a_modality_that_it_does_not_read():
    embeddings = create_segmenter().encode_tiles(create_parts(), torch.arange(3)).embeddings
    assert embeddings[:, :12].flatten(1).any(1).tolist() == [True, True, False]
    assert embeddings[:, 12:].flatten(1).any(1).tolist() == [True, False, True]


def split_into_tiles(image, rows, columns):
    return image.unflatten(2, (columns, -1)).unflatten(1, (rows, -1)).permute(1, 3, 0, 2, 4).flatten(0, 1)


def test_regions_outvote_a_wrong_tile_and_boundaries_cross_tiles():
    row, column = torch.meshgrid(torch.arange(48), torch.arange(64), indexing="ij")
    expected = column + 0.3 * row > 45
    embeddings = split_into_tiles(8 * expected + 0.3 * torch.randn(3, 48, 64), 3, 4)
    fractions = split_into_tiles(expected[None].float(), 3, 4).mean((1, 2, 3))
    fractions[0] = 0.9
    scores = torch.stack([3 * (1 - fractions), 3 * fractions, torch.zeros(12)], 1)[..., None, None].expand(-1, -1, 8, 8)
    values = pool_regions(TileCells(embeddings, scores), torch.ones(3, 4, dtype=torch.bool))
    assert (values[:2].argmax(0) == expected).float().mean() > 0.995
    torch.testing.assert_close(values[:2].sum(0), torch.ones(48, 64))


def test_an_invalid_tile_gets_no_probability_and_gives_none():
    scores = torch.tensor([[1.0, 0, 0], [0, 100, 0]])[..., None, None].expand(-1, -1, 8, 8)
    values = pool_regions(TileCells(torch.zeros(2, 3, 16, 16), scores), torch.tensor([[True, False]]))
    torch.testing.assert_close(values[0, :, :14], torch.tensor(1.0).sigmoid().expand(16, 14))
    assert not values[:2, :, 18:].any()
