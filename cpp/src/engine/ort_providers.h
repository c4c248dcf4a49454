// ONNX Runtime's GPU execution providers. Each function throws where its provider is missing, so
// that no session falls back to the CPU.
#pragma once

#include "engine/ort_api.h"
#include "wildsplat/model.h"

namespace wildsplat::ort {

void use_cuda(const Api& api, OrtSessionOptions* session, int gpu);
// TensorRT-RTX if `options` names its plug-in, and otherwise the built-in TensorRT provider.
void use_tensorrt(const Api& api, OrtSessionOptions* session, const ModelOptions& options);

// The memory that all three providers compute in.
Owned<OrtMemoryInfo> gpu_memory(const Api& api, int gpu);

}  // namespace wildsplat::ort
