# The tcemu program, its man page, and the file formats that it reads. They need jansson.
option(TCEMU_CLI "Build the tcemu program" ${top_level})
if(NOT TCEMU_CLI)
  return()
endif()
include(cmake/jansson.cmake)
if(NOT TARGET tcemu_jansson)
  return()
endif()

file(GLOB io_sources CONFIGURE_DEPENDS src/io/*.c)
add_library(tcemu_io STATIC ${io_sources})
target_link_libraries(tcemu_io PUBLIC tcemu_static tcemu_jansson m $<$<PLATFORM_ID:Darwin>:iconv>)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(tcemu ${cli_sources})
target_link_libraries(tcemu PRIVATE tcemu_harness)
if(SKBUILD)
  return()
endif()
install(TARGETS tcemu)

# The program prints its own man page, from the tables that give --help.
if(NOT CMAKE_CROSSCOMPILING AND NOT TCEMU_SANITIZE)
  add_custom_command(OUTPUT tcemu.1 COMMAND tcemu --man > tcemu.1 DEPENDS tcemu)
  add_custom_target(tcemu_man ALL DEPENDS tcemu.1)
  install(FILES ${PROJECT_BINARY_DIR}/tcemu.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# With clang and -DTCEMU_SANITIZE=fuzzer-no-link,address,undefined, a libFuzzer target for each parser.
if(TCEMU_SANITIZE MATCHES fuzzer)
  file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
  foreach(source ${fuzzers})
    get_filename_component(fuzzer ${source} NAME_WE)
    add_executable(${fuzzer} ${source} tests/fuzz/fuzz.c)
    target_link_libraries(${fuzzer} PRIVATE tcemu_io -fsanitize=fuzzer)
  endforeach()
endif()
