mrc_layer(ranks SOURCES launch.cpp ranks.cpp USES mrc_base)
target_link_libraries(mrc_ranks PRIVATE ${CMAKE_DL_LIBS})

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
target_compile_definitions(mrc_ranks PRIVATE MRC_MPI_LIBRARY="${library}" MRC_LIBRARIES_FROM_PROGRAMS="${libraries}")

add_library(mrc_mpi MODULE mpi_carrier.cpp)
add_dependencies(mrc_ranks mrc_mpi)
target_include_directories(mrc_mpi PRIVATE $<TARGET_PROPERTY:mrc_ranks,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(mrc_mpi SYSTEM PRIVATE ${openmpi_INCLUDE_DIRS})
target_compile_definitions(mrc_mpi PRIVATE OMPI_SKIP_MPICXX)
set_target_properties(mrc_mpi PROPERTIES
  PREFIX "" OUTPUT_NAME mpi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/softmrc)
install(TARGETS mrc_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/softmrc)
