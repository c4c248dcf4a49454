#pragma once

#include <unistd.h>

#include <vector>

#include "engine/model_file.h"
#include "engine/ort_api.h"
#include "wildsplat/model.h"

namespace wildsplat::ort {

// A graph loaded on the device and backend that `options` name.
class Session {
 public:
  // `files` holds the graph and then its external data, or a plan's wrapper and then the plan.
  Session(const std::vector<ModelFile>& files, const ModelOptions& options, bool arena);
  ~Session();

  OrtSession* get() const { return session_.get(); }

  const Api& api;

 private:
  const pid_t process_ = getpid();
  std::vector<ModelFile> borrowed_;  // weights that the session reads in place
  Owned<OrtSession> session_;
};

}  // namespace wildsplat::ort
