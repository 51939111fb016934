# libtcemu, static and shared. It needs libc, libm and pthreads, and nothing else.
find_package(Threads REQUIRED)

file(GLOB_RECURSE library_sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS models/*.c
     src/base/*.c src/simd/*.c src/format/*.c src/unit/*.c src/math/*.c src/ops/*.c
     src/select/*.c src/analysis/*.c src/report/*.c)
# Any folder named vector holds one kernel body, compiled for each instruction set of the target.
set(vector_folder "/vector/")
set(vector_sources ${library_sources})
list(FILTER vector_sources INCLUDE REGEX ${vector_folder})
list(FILTER library_sources EXCLUDE REGEX ${vector_folder})
include(cmake/plan_tables.cmake)
add_library(tcemu_objects OBJECT ${library_sources} ${plan_tables_source})
target_include_directories(tcemu_objects PRIVATE models)

set(library_objects $<TARGET_OBJECTS:tcemu_objects>)

option(TCEMU_AVX512 "Build the AVX-512 kernel too" ON)
# Compiler caches and clang-tidy do not take gcc's precompiled headers.
option(TCEMU_PRECOMPILE "Precompile the instruction sets' headers" OFF)

macro(add_vector_kernel isa)
  add_library(tcemu_kernel_${isa} OBJECT ${vector_sources})
  target_compile_definitions(tcemu_kernel_${isa} PRIVATE TCEMU_ISA_${isa})
  target_compile_options(tcemu_kernel_${isa} PRIVATE -fno-strict-aliasing ${ARGN})
  if(TCEMU_PRECOMPILE)
    target_precompile_headers(tcemu_kernel_${isa} PRIVATE src/simd/simd.h)
  endif()
  target_compile_definitions(tcemu_objects PRIVATE TCEMU_HAS_${isa})
  list(APPEND library_objects $<TARGET_OBJECTS:tcemu_kernel_${isa}>)
endmacro()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  add_vector_kernel(AVX2 -mavx2 -mfma -mf16c)
  if(TCEMU_AVX512)
    add_vector_kernel(AVX512 -mavx512f -mavx512bw -mavx512dq -mfma -mf16c)
    # So clang-tidy and editors see each body once. scripts/tidy sees to AVX2's own lines.
    set_target_properties(tcemu_kernel_AVX2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_vector_kernel(NEON)
endif()

add_library(tcemu_static STATIC ${library_objects})
add_library(tcemu_shared SHARED ${library_objects})
add_library(tcemu::static ALIAS tcemu_static)
add_library(tcemu::tcemu ALIAS tcemu_shared)
set_target_properties(tcemu_static PROPERTIES EXPORT_NAME static)
# The soname's number changes only if a released program would break, which is meant never to happen.
set_target_properties(tcemu_shared PROPERTIES EXPORT_NAME tcemu VERSION ${PROJECT_VERSION} SOVERSION 0)

foreach(library tcemu_static tcemu_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME tcemu)
  target_link_libraries(${library} PRIVATE Threads::Threads m)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
