"""The faster ways through an image's network give what torch's own layers give in float64."""

import copy

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from tests.train.other_device import DEVICE, OtherDevice
from unity_gym._learning.networks import grids, window_layer
from unity_gym._learning.networks.grids import convolve_grids
from unity_gym._learning.networks.images import ImageNetwork


@pytest.fixture(autouse=True)
def _with_one_dnn_on_any_processor(monkeypatch):
    monkeypatch.setattr(window_layer, "_HAS_AVX_512", torch.backends.mkldnn.is_available())


def network_for(kind, images, size=32):
    torch.manual_seed(0)
    network = ImageNetwork(kind, images.shape[1:], size, keeps_scale=False)
    # At a rectifier's corner, rounding alone decides the slope.
    for layers in (network.convolutions, network.dense):
        for index, layer in enumerate(layers):
            if isinstance(layer, torch.nn.LeakyReLU | torch.nn.ReLU):
                layers[index] = torch.nn.SiLU()
    return network


def sparse_grids(shape, share=0.03):
    """Return grids in which this share of the cells have one of a few kinds."""
    random = np.random.default_rng(0)
    kinds = random.standard_normal((3, shape[-1]))
    cells = kinds[random.integers(3, size=shape[:3])]
    return torch.from_numpy(np.where(random.random((*shape[:3], 1)) < share, cells, 0)).float()


def plain_loss(features, images):
    return (features * torch.linspace(-1, 2, len(images))[:, None]).square().sum()


def gradient_penalty(features, images):
    (slopes,) = torch.autograd.grad(features.sum(), images, create_graph=True)
    return slopes.square().sum()


def assert_as_torchs_layers(network, images, loss=plain_loss):
    exact, doubles = copy.deepcopy(network).double(), images.double()
    features = network(images)
    exact_features = exact.dense(exact.convolutions(doubles.permute(0, 3, 1, 2)))
    ours = features, *torch.autograd.grad(loss(features, images), network.parameters())
    slopes = torch.autograd.grad(loss(exact_features, doubles), exact.parameters())
    for actual, expected in zip(ours, (exact_features, *slopes), strict=True):
        assert (actual - expected).abs().max() < 2e-5 * expected.abs().max()


@pytest.mark.parametrize(
    "shape", [(128, 10, 10, 4), (200, 5, 9, 1), (300, 5, 5, 2), (24, 20, 13, 7)]
)
@pytest.mark.parametrize("is_channel_first", [False, True])
def test_a_window_that_repeats_is_computed_once(shape, is_channel_first):
    images = sparse_grids(shape)
    if is_channel_first:
        images = images.permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
    network = network_for("match3", images)
    assert convolve_grids(network.convolutions, images) is not None
    assert_as_torchs_layers(network, images)


@pytest.mark.parametrize("multiplier", [0, 2**61])
def test_windows_whose_hashes_collide_stay_apart(monkeypatch, multiplier):
    monkeypatch.setattr(grids, "_multipliers", lambda count: np.full(count, multiplier, np.uint64))
    monkeypatch.setattr(grids, "_MOST_DISTINCT", 1)
    images = sparse_grids((64, 10, 10, 4), share=0.3)
    assert_as_torchs_layers(network_for("match3", images), images)


def test_cells_that_differ_in_their_last_bit_stay_apart():
    cells = np.float32([1, np.nextafter(np.float32(1), 2), 1]).reshape(1, 1, 3, 1)
    distinct, numbers = grids._distinct(cells)
    assert len(distinct) == 2
    assert (distinct[numbers] == cells).all()


def test_grids_with_few_repeats_are_left_to_torch():
    images = sparse_grids((64, 10, 10, 4), share=1)
    network = network_for("match3", images)
    assert convolve_grids(network.convolutions, images) is None
    assert_as_torchs_layers(network, images)


@pytest.mark.parametrize(
    ("kind", "side"),
    [("simple", 84), ("nature_cnn", 84), ("resnet", 40), ("match3", 9), ("fully_connected", 30)],
)
@pytest.mark.parametrize(("rows", "size"), [(1, 8), (32, 1024), (160, 128)])
def test_each_encoder_with_a_batch_smaller_or_larger_than_its_layer(kind, side, rows, size):
    images = torch.rand(rows, side, side + 1, 2, generator=torch.Generator().manual_seed(0))
    assert_as_torchs_layers(network_for(kind, images, size), images)


@pytest.mark.parametrize("size", [64, 256])
def test_a_penalty_on_the_gradient_of_the_grids(size):
    images = sparse_grids((128, 10, 10, 4)).requires_grad_()
    assert_as_torchs_layers(network_for("match3", images, size), images, gradient_penalty)


def test_a_gradient_repeats_bit_for_bit_with_two_threads(request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(2)
    images = sparse_grids((128, 10, 10, 4))
    network = network_for("match3", images)
    first, *others = (
        torch.autograd.grad(plain_loss(network(images), images), network.parameters())
        for _ in range(4)
    )
    assert all(all(map(torch.equal, first, other)) for other in others)


def test_a_large_batch_of_grids_stays_on_a_gpu():
    images = sparse_grids((128, 10, 10, 4))
    network = network_for("match3", images)
    expected = network(images)
    with OtherDevice():
        features = network.to(DEVICE)(images.to(DEVICE))
        assert features.device == DEVICE
        assert torch.allclose(features.cpu(), expected, atol=1e-5)
