from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F

from wildsplat_export.dinov2 import PATCH, Dinov2, Dinov2Config
from wildsplat_export.encoder import DINOV2_SMALL, Encoder
from wildsplat_export.probe.network import CLASSES
from wildsplat_sdk import WildSplatError
from wildsplat_sdk.models import open_model
from wildsplat_sdk.models.opening import SHIPPED
from wildsplat_sdk.synthetic import Label, generate_place


@pytest.fixture(scope="module")
def source():
    return Encoder().requires_grad_(False)


@pytest.fixture(scope="module")
def engine():
    return open_model("compact", threads=1).engine("encoder")


@pytest.fixture(scope="module", params=["overcast", "night"])
def shot(request):
    place = generate_place(3)
    return place.photograph(place.cameras(1, size=448)[0], request.param, occluders=4)


def as_input(shot):
    return shot.rgb.transpose(2, 0, 1)[None].astype(np.float32) / 255


def test_backbone_gives_what_transformers_gives(source):
    # From Dinov2Model of transformers 5.27.1, given this image normalised.
    image = torch.arange(3 * 28 * 56.0).reshape(1, 3, 28, 56) * 37 % 101 / 100
    expected = [[-0.3701, 1.4967, 2.7967], [-2.2037, 5.3363, 1.2578], [-2.149, 3.9169, 1.4221]]
    np.testing.assert_allclose(source.backbone(image)[0, ::4, :3], expected, atol=1e-3)


def test_loading_names_what_does_not_fit():
    with torch.device("meta"):
        deeper, shallower = (Dinov2(replace(Dinov2Config(), depth=depth)) for depth in (13, 11))
    with pytest.raises(WildSplatError, match=r"lacks \['encoder.layer.12.attention"):
        DINOV2_SMALL.load_into(deeper)
    with pytest.raises(WildSplatError, match=r"no place for \['encoder.layer.11.attention"):
        DINOV2_SMALL.load_into(shallower)


def test_shipped_graph_has_fused_attention_and_int8():
    graph = onnx.load(SHIPPED["compact"] / "encoder.onnx", load_external_data=False).graph
    operators = [node.op_type for node in graph.node]
    assert operators.count("MultiHeadAttention") == 12
    assert operators.count("DynamicQuantizeMatMul") == 12 * 4 - 4


def test_int8_tokens_are_close_and_the_probe_is_exact(source, engine, shot):
    outputs = engine.run({"image": as_input(shot)})
    tokens = torch.from_numpy(outputs["tokens"])
    exact = source(torch.from_numpy(as_input(shot)))[0]
    assert F.cosine_similarity(tokens, exact, dim=-1).mean() > 0.99
    np.testing.assert_allclose(outputs["classes"], source.probe(tokens), atol=1e-5)


def test_classes_track_each_patch_of_an_unseen_place(engine, shot):
    classes = dict(zip(CLASSES, engine.run({"image": as_input(shot)})["classes"], strict=True))
    labels = {"sky": Label.SKY, "ground": Label.GROUND, "transient": Label.OCCLUDER}
    for name, label in (labels | {"structure": Label.BUILDING}).items():
        share = F.avg_pool2d(torch.from_numpy(shot.labels == label)[None].float(), PATCH)[0].numpy()
        assert classes[name][share > 0.9].mean() > 0.8, name
        assert classes[name][share == 0].mean() < 0.03, name
