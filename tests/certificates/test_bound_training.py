import pytest
import torch

from biasbound.certificates.bound_training import train_for_bound
from biasbound.certificates.certify import certify
from biasbound.certificates.priors import random_prior
from biasbound.support.errors import SettingError


def exclusive_or(count, seed):
    """Four clusters that no linear classifier gets below an error of 1/4 on."""
    generator = torch.Generator().manual_seed(seed)
    signs = torch.randint(2, (count, 2), generator=generator) * 2.0 - 1
    x = torch.cat([signs, -signs], 1) / 2 + 0.05 * torch.randn(count, 4, generator=generator)
    return x, (signs.prod(1) > 0).long()


@pytest.mark.parametrize(("layer", "moved"), [("output", 1), ("hidden", 0)])
def test_a_prior_that_saw_no_data_gives_a_certificate_that_learned(layer, moved, device):
    x, y = exclusive_or(3000, seed=0)
    prior = random_prior((4,), 64, 2, mirrored=layer == "hidden", threshold=0.1)
    assert prior.pre_activations(x)[-1].abs().max() < 1e-12
    network = train_for_bound(
        prior, x, y, layer=layer, noise=2**-10, steps=80, batch_size=200, device=device
    )
    assert [bool(d) for d in network.squared_distances(prior)] == [k == moved for k in range(2)]
    certificate = certify(network, x, y, prior, oracle="gradient", device=device)
    assert network.error(*exclusive_or(3000, seed=1)) <= certificate.bound < 0.15
    assert certificate.bound < certify(network, x, y, prior, oracle="sparse", device=device).bound


def test_image_filters_are_smooth_and_local_when_asked():
    def filters(**options):
        return random_prior((2, 12, 16), 50, 2, **options).weights[0].view(50, 2, 12, 16)

    def roughness(images):
        return min(images.diff(dim=axis).square().sum() for axis in (2, 3))

    plain, smooth, local = filters(), filters(smoothness=2.0), filters(window=1.0)
    assert max(smooth.diff(dim=axis).square().sum() for axis in (2, 3)) < roughness(plain) / 4
    assert (local.flatten(1).square().topk(40).values.sum(1) > 0.98).all()
    for images in (plain, smooth, local):
        assert images.flatten(1).norm(dim=1).numpy() == pytest.approx(1, rel=1e-5)
        assert images.flatten(1).sum(1).abs().max() < 1e-4
    assert torch.equal(plain, filters())
    assert not torch.equal(plain, filters(seed=1))


def test_edge_detectors_answer_to_their_own_channel_place_and_direction():
    prior = random_prior((2, 10, 13), 6, 2, edges=0.1, smoothness=1.0, window=2.0)
    assert prior.widths == (260, 2 * 8 * 5 * 7, 6, 2)
    image = torch.zeros(2, 10, 13)
    image[1, :, 7:] = 1  # brighter to the right, from between pixels 6 and 7
    maps = prior.pre_activations(image.view(1, -1))[0].view(2, 8, 5, 7)
    assert (maps[0] < 0).all()
    assert divmod(int(maps[1, :, 2, :6].argmax()), 6) == (0, 3)


@pytest.mark.parametrize(
    "options", [{"layer": "all"}, {"p": 0.9}, {"noise": 0}, {"steps": 0}, {"learning_rate": -1}]
)
def test_impossible_training_settings_are_refused(options):
    with pytest.raises(SettingError, match=next(iter(options))):
        train_for_bound(random_prior((4,), 4, 2), *exclusive_or(10, 0), **options)


@pytest.mark.parametrize(
    "options", [{"mirrored": True}, {"window": 2.0}, {"threshold": -1.0}, {"edges": 0}]
)
def test_impossible_priors_are_refused(options):
    with pytest.raises(SettingError, match=next(iter(options))):
        random_prior((4,), 5, 2, **options)
