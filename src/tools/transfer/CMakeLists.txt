# What `mrc send` and `mrc recv` do.
mrc_library(USES base/core base/os base/text api/cpp tools/common
  LINKS PkgConfig::xxhash)

# Some builds of xxHash choose AVX2 or AVX-512 at run time, through this header.
include(CheckCXXSymbolExists)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_cxx_symbol_exists(XXH3_128bits_update_dispatch xxh_x86dispatch.h MRC_XXHASH_DISPATCH)
cmake_pop_check_state()
if(MRC_XXHASH_DISPATCH)
  set_source_files_properties(digest.cpp PROPERTIES COMPILE_DEFINITIONS MRC_XXHASH_DISPATCH)
endif()
