# The scenarios are copied into the program, so that it runs them wherever it is installed.
file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/scenarios/paper/*.toml)
set(files "")
foreach(path IN LISTS paths)
  cmake_path(GET path STEM name)
  mrc_embed(text ${path})
  string(APPEND files "    {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
configure_file(scenario_files.cpp.in scenario_files.cpp @ONLY)

mrc_layer(paper
  SOURCES
    ${CMAKE_CURRENT_BINARY_DIR}/scenario_files.cpp
    catalogue.cpp charts.cpp claim.cpp measures.cpp output.cpp page.cpp reproduction.cpp runs.cpp
    collectives.cpp congestion.cpp designs.cpp paths.cpp production.cpp testbed.cpp
  USES mrc_study)
