# A toolchain file: cross-compiles for macOS on Apple silicon with zig, which must be on the PATH.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
# 11.0 is the first release for Apple silicon, so a call of anything newer is reported. macOS has the
# compiler's support routines, which zig would spend seconds building.
set(CMAKE_C_COMPILER zig cc -target aarch64-macos.11.0 -rtlib=none)
set(CMAKE_C_FLAGS_INIT "-fno-sanitize=undefined -g0")
foreach(kind EXE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-L${CMAKE_CURRENT_LIST_DIR}")
endforeach()
foreach(step CREATE APPEND)
  set(CMAKE_C_ARCHIVE_${step} "zig ar --format=darwin qcs <TARGET> <OBJECTS>")
endforeach()
set(CMAKE_C_ARCHIVE_FINISH "")
# No step edits the results.
set(CMAKE_INSTALL_NAME_TOOL false)
set(CMAKE_FIND_ROOT_PATH ${CMAKE_CURRENT_LIST_DIR})
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
