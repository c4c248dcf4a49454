import pytest
import torch

from wildsplat_export.injector import Injector, InjectorConfig


def trained(**options):
    torch.manual_seed(0)
    injector = Injector(InjectorConfig(width=8, reference_width=12, heads=2, depth=2, **options))
    for parameter in injector.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return injector


def test_starts_as_the_identity():
    content = torch.randn(2, 5, 8)
    injector = Injector(InjectorConfig(width=8, reference_width=12, heads=2))
    assert torch.equal(injector(content, torch.randn(2, 4, 12)), content)


@pytest.mark.parametrize("premodulation", [True, False])
def test_the_class_token_acts_through_premodulation_alone(premodulation):
    injector = trained(premodulation=premodulation)
    content, reference = torch.randn(1, 5, 8), torch.randn(1, 4, 12)
    other = torch.cat([torch.randn(1, 1, 12), reference[:, 1:]], dim=1)
    assert torch.equal(injector(content, reference), injector(content, other)) != premodulation


def test_a_low_bias_hides_a_patch():
    injector = trained()
    content, reference = torch.randn(1, 5, 8), torch.randn(1, 4, 12)
    bias = torch.tensor([0, 0, -1e4]).expand(1, 5, 3)
    without = injector(content, reference[:, :-1])
    torch.testing.assert_close(injector(content, reference, bias), without)
    assert not torch.allclose(injector(content, reference), without, atol=1e-3)
