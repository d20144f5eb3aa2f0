# The MRC paper's experiments, and their verdicts.

# The scenarios are copied into the program, so that it runs them wherever it is installed.
file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scenarios/paper/*.toml)
set(files "")
foreach(path IN LISTS paths)
  cmake_path(GET path STEM name)
  mrc_embed(text ${path})
  string(APPEND files "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
configure_file(scenario_files.cpp.in scenario_files.cpp @ONLY)

mrc_library(GENERATED scenario_files.cpp USES base/core base/text sim/scenario sim/results sim/report sim/study)
