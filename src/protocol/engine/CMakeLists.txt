# The one protocol engine.
mrc_library(FOLDERS congestion paths USES base/core protocol/wire)
# One translation unit lets the per-packet calls between the parts be inlined.
# Nic's two entry points are flattened, and what they rarely reach is marked noinline.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_target_properties(mrc_protocol_engine PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
