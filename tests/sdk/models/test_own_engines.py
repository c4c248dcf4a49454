import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wildsplat_sdk import WildSplatError
from wildsplat_sdk.models import Engine, Model, OnePass, open_model


class Function(Engine):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def run(self, inputs):
        return self.function(inputs)


def from_cpp(function, inputs):
    """`Engine.run` goes through C++, as the pipeline does."""
    model = Model(name="own", licence="CC0-1.0", engines={"own": Function(function)})
    gc.collect()
    return Engine.run(model.engine("own"), inputs)


def test_a_python_engine_runs_from_many_threads_and_keeps_types():
    def double(inputs):
        return {name: 2 * array for name, array in inputs.items()}

    inputs = {"x": np.float32([1, 2]), "ids": np.int32([3])}
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(from_cpp, [double] * 4, [inputs] * 4):
            assert outputs["x"].tolist() == [2, 4]
            assert (outputs["ids"].dtype, outputs["ids"][0]) == (np.int32, 6)


def test_a_python_engines_mistakes_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        from_cpp(lambda inputs: 1 / 0, {})
    with pytest.raises(WildSplatError, match="dict of NumPy arrays"):
        from_cpp(lambda inputs: None, {})


def test_a_model_can_borrow_anothers_engines(folder):
    lender = open_model(folder.path)
    engines = {"tiny": lender.engine("tiny")} | lender.engines
    model = Model(name="mixed", licence="MIT", engines=engines, one_pass=OnePass(100, 2.5))
    assert model.has("tiny") and not model.has("geometry")
    assert (model.one_pass.area, model.one_pass.bytes_per_pixel) == (100, 2.5)
    outputs = model.engine("tiny").run({"x": np.ones((2, 3), np.float32), "ids": np.arange(2)})
    assert outputs["y"][0].tolist() == [1, 2, 3]


def test_a_manifest_says_whether_a_model_is_one_pass(folder):
    assert open_model(folder.path).one_pass is None
    folder.manifest["one_pass"] = {"area": 196, "bytes_per_pixel": 800}
    folder.engine_name = "geometry"
    assert open_model(folder.save()).one_pass.area == 196
    folder.manifest["one_pass"]["area"] = 0
    with pytest.raises(WildSplatError, match="positive area"):
        open_model(folder.save())
