#include "engine/ort_api.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

namespace wildsplat::ort {
namespace {

void* const* function_table(const std::filesystem::path& library) {
  // Official builds report to Microsoft as they start, before any call can turn that off.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = handle ? dlsym(handle, "OrtGetApiBase") : nullptr;
  if (!entry) {
    const char* reason = dlerror();
    throw Error("Cannot load ONNX Runtime (", reason ? reason : "no entry point",
                "). Install it, and give the path of its shared library.");
  }
  const ApiBase& base = *reinterpret_cast<const ApiBase* (*)()>(entry)();
  // Asked for a table that it lacks, ONNX Runtime prints.
  unsigned major = 0, minor = 0;
  std::sscanf(base.GetVersionString(), "%u.%u", &major, &minor);
  void* const* table = major > 1 || minor >= kApiVersion ? base.GetApi(kApiVersion) : nullptr;
  if (!table) {
    throw Error("ONNX Runtime ", base.GetVersionString(), " is too old. Install 1.", kApiVersion,
                " or later.");
  }
  return table;
}

Api start(void* const* table) {
  Api api{};
#define WILDSPLAT_FILL(name, index, ...) \
  api.name = reinterpret_cast<decltype(api.name)>(table[index]);
  WILDSPLAT_ORT_SLOTS(WILDSPLAT_FILL)
#undef WILDSPLAT_FILL
  api.environment = api.get<OrtEnv*>(api.CreateEnv, kLogFatal, "wildsplat");
  api.check(api.DisableTelemetryEvents(api.environment));
  api.allocator = api.get<OrtAllocator*>(api.GetAllocatorWithDefaultOptions);
  api.host_memory = api.get<const OrtMemoryInfo*>(api.AllocatorGetInfo, api.allocator);
  return api;
}

}  // namespace

const Api& Api::load(const std::filesystem::path& library) {
  static std::mutex mutex;
  // Never destroyed, since a host's own static objects may hold a model.
  static auto& loaded = *new std::map<std::filesystem::path, Api>;
  const std::lock_guard lock(mutex);
  if (!loaded.contains(library)) loaded[library] = start(function_table(library));
  return loaded[library];
}

void Api::check(OrtStatus* status) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, ReleaseStatus);
  throw Error("ONNX Runtime failed: ", GetErrorMessage(status));
}

}  // namespace wildsplat::ort
