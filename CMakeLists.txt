cmake_minimum_required(VERSION 3.22)
project(SoftMRC VERSION 0.2.0 DESCRIPTION "Multipath Reliable Connection in software" LANGUAGES CXX)

option(MRC_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MRC_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(MRC_SANITIZE OFF CACHE STRING "ON for AddressSanitizer and UndefinedBehaviorSanitizer, or thread")
option(MRC_WERROR "Treat warnings as errors" OFF)

# Plain lib on every distribution, rather than lib64 or a multiarch folder.
if(PROJECT_IS_TOP_LEVEL AND NOT DEFINED CMAKE_INSTALL_LIBDIR)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
# A parent project's settings suit its own sources. With these, ours build quickly and run fast there too.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(CMAKE_UNITY_BUILD ON)
  add_compile_options($<$<CONFIG:>:-O2>)
endif()
include(cmake/Compiler.cmake)
include(cmake/Libraries.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  include(cmake/Install.cmake)
else()
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)  # a parent project builds only what it links
endif()
if(MRC_BENCHMARKS)
  add_subdirectory(bench)
endif()

if(MRC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
