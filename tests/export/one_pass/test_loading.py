import hashlib
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save, save_file

from wildsplat_export.one_pass.config import small_config
from wildsplat_export.one_pass.file_layout import published_name, swap_layout
from wildsplat_export.one_pass.loading import load_network
from wildsplat_export.one_pass.published import PUBLISHED
from wildsplat_sdk import WildSplatError

DA3 = small_config("da3", gaussians=True)


def file_tensors(config):
    return {
        published_name(name, config): swap_layout(name, tensor, config)
        for name, tensor in load_network(config).state_dict().items()
    }


def assert_holds_the_weights(network, dtype=torch.float32):
    expected = {
        k: v.to(dtype).float() for k, v in load_network(network.config).state_dict().items()
    }
    torch.testing.assert_close(dict(network.state_dict()), expected, atol=0, rtol=0)
    assert not any(buffer.is_meta for buffer in network.buffers())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_any_float_type_loads_from_a_folder(tmp_path, dtype):
    config = small_config("anysplat")
    tensors = {name: tensor.to(dtype) for name, tensor in file_tensors(config).items()}
    save_file(
        tensors | {"encoder.distill_aggregator.x": torch.ones(1)}, tmp_path / "model.safetensors"
    )
    assert_holds_the_weights(load_network(config, tmp_path), dtype)


def test_vggt_loads_without_its_track_head(tmp_path):
    config = small_config("vggt")
    tensors = file_tensors(config) | {"track_head.x": torch.ones(1)}
    save_file(tensors, tmp_path / "model.safetensors")
    assert_holds_the_weights(load_network(config, tmp_path))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("model.pt", "pickled"), ("model.PTH", "pickled"), ("renamed.safetensors", "Cannot read")],
)
def test_a_pickle_of_the_right_weights_is_refused(tmp_path, name, cause):
    torch.save(file_tensors(DA3), tmp_path / name)
    with pytest.raises(WildSplatError, match=f"{cause}.*Give the model's published model.safet"):
        load_network(DA3, tmp_path / name)


def test_nested_da3_loads(tmp_path):
    tensors = {k.replace("model.", "model.da3.", 1): v for k, v in file_tensors(DA3).items()}
    save_file(tensors | {"model.da3_metric.x": torch.ones(1)}, tmp_path / "nested.safetensors")
    assert_holds_the_weights(load_network(DA3, tmp_path / "nested.safetensors"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.cam_dec.fc_t.bias": None}, r"lacks \['model.cam_dec.fc_t.bias'\]"),
        ({"model.sky.bias": torch.ones(1)}, r"no place for \['model.sky.bias'\]"),
        ({"model.cam_dec.fc_t.bias": torch.ones(4)}, r"fc_t.bias is torch.float32 \[4\].* \[3\]"),
        ({"model.cam_dec.fc_t.bias": torch.ones(3).long()}, "fc_t.bias is torch.int64"),
    ],
)
def test_wrong_tensors_are_named(tmp_path, change, message):
    tensors = {k: v for k, v in (file_tensors(DA3) | change).items() if v is not None}
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(WildSplatError, match=message):
        load_network(DA3, tmp_path)


def test_unreadable_files_and_unknown_names_are_refused(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(save(file_tensors(DA3))[:-9])
    (tmp_path / "text.safetensors").write_text("no weights")
    for name in ("cut.safetensors", "text.safetensors", "absent.safetensors", ""):
        with pytest.raises(WildSplatError, match="Cannot read"):
            load_network(DA3, tmp_path / name)
    with pytest.raises(WildSplatError, match=r"Choose from da3-small.*anysplat"):
        load_network("da3-tiny")


@pytest.mark.parametrize("pinned", [True, False])
def test_download_is_checked_and_cached(tmp_path, monkeypatch, pinned):
    content = save(file_tensors(DA3))
    digest = hashlib.sha256(content).hexdigest()
    model = replace(PUBLISHED["da3-small"], config=DA3, sha256=digest if pinned else None)
    stated = SimpleNamespace(commit_hash="abc", size=len(content), etag=digest)
    answers = [content, content[:-1]]
    monkeypatch.setitem(PUBLISHED, "mine", model)
    monkeypatch.setenv("WILDSPLAT_CACHE", str(tmp_path))
    monkeypatch.setattr("wildsplat_sdk.models.hub._chunks", lambda source: [answers.pop()])
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda url: stated)
    with pytest.raises(WildSplatError, match="SHA-256"):
        load_network("mine")
    for _ in range(2):
        assert_holds_the_weights(load_network("mine"))
