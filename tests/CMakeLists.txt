# Each tests/c/test_NAME.c is a Check suite: the program test_NAME, and the CTest test NAME.
option(TCEMU_BARE_TESTS "Build the suites that need no oracle without Check, to cross-compile" OFF)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
file(GLOB suites CONFIGURE_DEPENDS c/test_*.c)

if(NOT TARGET tcemu_io)
  list(FILTER suites EXCLUDE REGEX "/test_recordings.c$")
endif()

if(TCEMU_BARE_TESTS)
  list(FILTER support_sources EXCLUDE REGEX "/check_runner.c$")
  add_library(tcemu_test_support STATIC ${support_sources} support/bare/runner.c)
  target_include_directories(tcemu_test_support PUBLIC support/bare)
else()
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(check QUIET IMPORTED_TARGET check>=0.13)
  endif()
  if(NOT check_FOUND OR NOT TARGET tcemu_oracle)
    message(STATUS "tcemu: the tests need Check, GMP and MPFR, and are left out")
    return()
  endif()
  add_library(tcemu_test_support STATIC ${support_sources})
  target_link_libraries(tcemu_test_support PUBLIC PkgConfig::check tcemu_oracle PkgConfig::tcemu_mpfr)
  target_compile_definitions(tcemu_test_support PUBLIC TCEMU_TESTS_HAVE_ORACLE)
endif()
target_include_directories(tcemu_test_support PUBLIC .)
target_link_libraries(tcemu_test_support PUBLIC tcemu_recorder tcemu_static Threads::Threads m)
target_compile_definitions(tcemu_test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(source ${suites})
  get_filename_component(program ${source} NAME_WE)
  string(REGEX REPLACE "^test_" "" name ${program})
  add_executable(${program} ${source})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${program} PRIVATE tcemu_test_support)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endforeach()

# Suites that need more than libtcemu and the oracle.
foreach(function malloc calloc realloc aligned_alloc strndup free pthread_create)
  target_link_options(test_failures PRIVATE LINKER:--wrap=${function})
  target_link_options(test_report PRIVATE LINKER:--wrap=${function})
endforeach()
if(TARGET tcemu_io)
  target_link_libraries(test_recordings PRIVATE tcemu_io)
endif()

# The recorder's tests put this in the place of NVIDIA's driver.
if(NOT TCEMU_BARE_TESTS)
  add_library(mock_driver MODULE record/mock_driver.c)
  set_target_properties(mock_driver PROPERTIES PREFIX "" OUTPUT_NAME libcuda SUFFIX .so.1
                                               LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
  target_compile_options(mock_driver PRIVATE -Wno-missing-prototypes)
  target_link_libraries(mock_driver PRIVATE tcemu_recorder)
endif()

# The recorder declares what it uses of the driver. This holds that to the CUDA Toolkit's header.
find_path(TCEMU_CUDA_INCLUDE cuda.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATHS /usr/local/cuda
          PATH_SUFFIXES include)
if(TCEMU_CUDA_INCLUDE)
  add_executable(test_driver_api record/driver_api.c)
  set_target_properties(test_driver_api PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(test_driver_api SYSTEM PRIVATE ${TCEMU_CUDA_INCLUDE})
  target_include_directories(test_driver_api PRIVATE ${PROJECT_SOURCE_DIR}/validate)
  add_test(NAME driver_api COMMAND test_driver_api)
endif()
