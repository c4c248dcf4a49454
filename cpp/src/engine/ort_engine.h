#pragma once

#include <vector>

#include "engine/model_file.h"
#include "wildsplat/model.h"

namespace wildsplat {

// Runs an ONNX graph on ONNX Runtime. `files` holds the graph and then its external data. The graph
// can read no other file. With `arena`, each call works in one block of host memory that it then
// gives back, which keeps a long graph of large tensors from fragmenting the heap.
std::unique_ptr<Engine> make_ort_engine(const std::vector<ModelFile>& files,
                                        std::vector<std::string> outputs,
                                        const ModelOptions& options, bool arena);

}  // namespace wildsplat
