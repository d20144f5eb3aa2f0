cmake_minimum_required(VERSION 3.22)
project(SoftMRC VERSION 0.1.0 DESCRIPTION "Multipath Reliable Connection in software" LANGUAGES CXX)

option(MRC_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MRC_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(MRC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MRC_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
include(cmake/Layers.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src/base)
add_subdirectory(src/wire)
add_subdirectory(src/transport)
add_subdirectory(src/host)
add_subdirectory(src/cli)

if(MRC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
