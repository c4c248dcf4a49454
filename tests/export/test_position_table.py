import pytest
import torch
import torch.nn.functional as F

from wildsplat_export.position_table import resample_table


@pytest.mark.parametrize("size", [(1, 1), (5, 7), (2, 40), (37, 37), (37, 36), (148, 38)])
@pytest.mark.parametrize("resampling", ["bicubic", "offset", "antialias"])
def test_equals_pytorchs_filter(resampling, size):
    table = torch.randn(37, 37, 3, generator=torch.Generator().manual_seed(0))
    options = {"size": size, "antialias": resampling == "antialias"}
    if resampling == "offset" and size != (37, 37):
        options = {"scale_factor": [(side + 0.1) / 37 for side in size]}
    expected = F.interpolate(table.permute(2, 0, 1)[None], mode="bicubic", **options)
    actual = resample_table(table, *size, resampling)
    torch.testing.assert_close(actual, expected[0].permute(1, 2, 0), atol=1e-4, rtol=0)
