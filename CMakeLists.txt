cmake_minimum_required(VERSION 3.16)
file(STRINGS include/tcemu/status.h version_line REGEX "define TCEMU_VERSION")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(tcemu VERSION ${version} LANGUAGES C
        DESCRIPTION "Bit-accurate emulation of GPU matrix units")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(TCEMU_WERROR "Treat warnings as errors" OFF)
set(TCEMU_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Contraction and fast-math would change the bits.
set(c_options -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
              -ffp-contract=off -fno-fast-math)
# As part of a project that names no build type, the kernels would be many times slower.
list(APPEND c_options $<$<CONFIG:>:-O3>)
if(TCEMU_WERROR)
  list(APPEND c_options -Werror)
endif()
if(TCEMU_SANITIZE)
  list(APPEND c_options -fsanitize=${TCEMU_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${TCEMU_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
add_compile_definitions(_GNU_SOURCE)
include_directories(include src)

include(GNUInstallDirs)
include(cmake/library.cmake)
if(SKBUILD)
  # A wheel holds the library alone, so nothing below may be needed to build one.
  include(cmake/python.cmake)
  return()
endif()
include(cmake/oracle.cmake)
include(cmake/cli.cmake)
add_subdirectory(validate/record)

option(TCEMU_INSTALL "Install the libraries and their headers" ${top_level})
if(TCEMU_INSTALL)
  include(cmake/install.cmake)
endif()

option(TCEMU_TESTS "Build the examples and the tests" ${top_level})
if(TCEMU_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()
