# Processes that share one simulation, and the module that carries their messages over MPI.
mrc_library(EXCEPT mpi_backend.cpp USES base/core
  LINKS ${CMAKE_DL_LIBS})

option(MRC_MPI "Let mpirun divide simulations, if Open MPI is found" ON)
if(MRC_MPI)
  pkg_check_modules(openmpi QUIET ompi-c)
endif()
if(NOT MRC_MPI OR NOT openmpi_FOUND)
  return()
endif()

# The module does not link to the library, which is loaded just before it. So no package depends on Open MPI.
find_library(MRC_MPI_LIBRARY mpi HINTS ${openmpi_LIBRARY_DIRS} REQUIRED)
file(REAL_PATH ${MRC_MPI_LIBRARY} library)
string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" library ${library})
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(mrc_sim_mpi PRIVATE MRC_MPI_LIBRARY="${library}" MRC_LIBRARIES_FROM_PROGRAMS="${libraries}")

add_library(mrc_mpi MODULE mpi_backend.cpp)
add_dependencies(mrc_sim_mpi mrc_mpi)
target_include_directories(mrc_mpi PRIVATE ${mrc_include_roots})
target_include_directories(mrc_mpi SYSTEM PRIVATE ${openmpi_INCLUDE_DIRS})
target_compile_definitions(mrc_mpi PRIVATE OMPI_SKIP_MPICXX)
set_target_properties(mrc_mpi PROPERTIES
  PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/softmrc)
install(TARGETS mrc_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/softmrc)
