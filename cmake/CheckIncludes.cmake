# cmake -DFOLDER=src/sim/core "-DALLOWED=sim/core|base/core" -P CheckIncludes.cmake
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} lines REGEX "^ *# *include *(\"[^\"]*/|<(base|protocol|fabric|device|api|sim|tools)/)")
  list(FILTER lines EXCLUDE REGEX "\"(${ALLOWED})/[a-z_0-9/]+\\.h")
  foreach(line IN LISTS lines)
    message(SEND_ERROR "${file}: ${line}\nThat library is not among the USES in ${FOLDER}/CMakeLists.txt.")
  endforeach()
endforeach()
