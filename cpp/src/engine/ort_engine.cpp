#include "engine/ort_engine.h"

#include "engine/ort_providers.h"
#include "engine/ort_session.h"
#include "engine/tensor_types.h"

namespace wildsplat {
namespace {

using ort::Owned;
using Values = std::vector<Owned<OrtValue>>;

struct GpuStorage final : DeviceArray::Storage {
  GpuStorage(std::shared_ptr<const ort::Session> maker, Owned<OrtValue> held, void* start, int id)
      : session(std::move(maker)),
        value(std::move(held)),
        data(static_cast<float*>(start)),
        gpu(id) {}

  const std::shared_ptr<const ort::Session> session;  // its allocator must outlive the value
  const Owned<OrtValue> value;
  float* const data;
  const int gpu;
};

class OrtEngine final : public Engine {
 public:
  OrtEngine(const std::vector<ModelFile>& files, std::vector<std::string> outputs,
            const ModelOptions& options, bool arena)
      : session_(std::make_shared<ort::Session>(files, options, arena)),
        arena_(arena),
        api_(session_->api),
        outputs_(std::move(outputs)),
        gpu_(options.gpu),
        gpu_memory_(gpu_ ? ort::gpu_memory(api_, *gpu_) : Owned<OrtMemoryInfo>(nullptr, nullptr)) {}

  Tensors run(const Tensors& inputs) const override { return run_with(inputs, {}); }

  Tensors run_with(const Tensors& inputs, const RunOptions& options) const override {
    const auto control = api_.create(api_.ReleaseRunOptions, api_.CreateRunOptions);
    if (arena_) {
      api_.check(
          api_.AddRunConfigEntry(control.get(), "memory.enable_memory_arena_shrinkage", "cpu:0"));
    }
    const std::stop_callback stopper(
        options.stop, [&] { api_.ReleaseStatus(api_.RunOptionsSetTerminate(control.get())); });
    const auto binding = api_.create(api_.ReleaseIoBinding, api_.CreateIoBinding, session_->get());
    for (const auto& [name, tensor] : inputs) {
      api_.check(api_.BindInput(binding.get(), name.c_str(), lend(tensor).get()));
    }
    const auto kept = [&](const std::string& name) { return gpu_ && options.keep.contains(name); };
    for (const std::string& name : outputs_) {
      api_.check(api_.BindOutputToDevice(binding.get(), name.c_str(),
                                         kept(name) ? gpu_memory_.get() : api_.host_memory));
    }
    // Binding a host array only starts its copy to the GPU.
    if (gpu_) api_.check(api_.SynchronizeBoundInputs(binding.get()));
    api_.check(api_.RunWithBinding(session_->get(), control.get(), binding.get()));

    Tensors outputs;
    Values values = results(binding.get());
    for (size_t i = 0; i < values.size(); ++i) {
      outputs[outputs_[i]] = adopt(std::move(values[i]), kept(outputs_[i]));
    }
    return outputs;
  }

 private:
  template <typename T>
  std::pair<const OrtMemoryInfo*, void*> place_of(Array<T> array) const {
    return {api_.host_memory, array.data()};
  }

  std::pair<const OrtMemoryInfo*, void*> place_of(const DeviceArray& array) const {
    const auto* storage = dynamic_cast<const GpuStorage*>(array.storage());
    if (!storage || storage->gpu != gpu_) throw foreign_device_array();
    return {gpu_memory_.get(), storage->data + array.offset()};
  }

  Owned<OrtValue> lend(const Tensor& tensor) const {
    const TensorType& type = type_of(tensor);
    return std::visit(
        [&](const auto& array) {
          const auto [memory, data] = place_of(array);
          return api_.create(api_.ReleaseValue, api_.CreateTensorWithDataAsOrtValue, memory, data,
                             array.size() * type.bytes, array.shape().data(), array.shape().size(),
                             type.onnx);
        },
        tensor);
  }

  Values results(const OrtIoBinding* binding) const {
    OrtValue** list = nullptr;
    const auto count = api_.get<size_t>(api_.GetBoundOutputValues, binding, api_.allocator, &list);
    Values values;
    for (size_t i = 0; i < count; ++i) values.emplace_back(list[i], api_.ReleaseValue);
    api_.check(api_.AllocatorFree(api_.allocator, list));
    return values;
  }

  Tensor adopt(Owned<OrtValue> value, bool on_gpu) const {
    const auto info =
        api_.create(api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, value.get());
    Shape shape(api_.get<size_t>(api_.GetDimensionsCount, info.get()));
    api_.check(api_.GetDimensions(info.get(), shape.data(), shape.size()));
    void* data = api_.get<void*>(api_.GetTensorMutableData, value.get());
    const int type = api_.get<int>(api_.GetTensorElementType, info.get());
    if (!on_gpu) {
      return type_with(&TensorType::onnx, type).view(std::move(shape), data, std::move(value));
    }
    if (type != ort::kFloat32) throw Error("Only float32 outputs can be kept on the GPU.");
    return DeviceArray(std::move(shape),
                       std::make_shared<GpuStorage>(session_, std::move(value), data, *gpu_));
  }

  const std::shared_ptr<const ort::Session> session_;
  const bool arena_;
  const ort::Api& api_;
  const std::vector<std::string> outputs_;
  const std::optional<int> gpu_;
  const Owned<OrtMemoryInfo> gpu_memory_;
};

}  // namespace

std::unique_ptr<Engine> make_ort_engine(const std::vector<ModelFile>& files,
                                        std::vector<std::string> outputs,
                                        const ModelOptions& options, bool arena) {
  return std::make_unique<OrtEngine>(files, std::move(outputs), options, arena);
}

}  // namespace wildsplat
