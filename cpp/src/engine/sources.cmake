target_sources(wildsplat PRIVATE
  src/engine/gpu.cpp
  src/engine/model.cpp
  src/engine/model_file.cpp
  src/engine/ort_api.cpp
  src/engine/ort_engine.cpp
  src/engine/ort_providers.cpp
  src/engine/ort_session.cpp
  src/engine/plans.cpp
  src/engine/self_test.cpp
  src/engine/sha256.cpp
  src/engine/signature.cpp)
