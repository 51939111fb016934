# The target tcemu_jansson: the installed jansson, or else one built from its downloaded source.
find_path(TCEMU_JANSSON_INCLUDE jansson.h)
if(SKBUILD)
  # A wheel may need nothing beyond libc, and must carry the licence of what it links.
  find_library(TCEMU_JANSSON_STATIC libjansson.a)
  find_file(TCEMU_JANSSON_NOTICE NAMES doc/libjansson-dev/copyright licenses/jansson/LICENSE
            PATH_SUFFIXES share)
  if(TCEMU_JANSSON_NOTICE)
    set(jansson_library ${TCEMU_JANSSON_STATIC})
    get_filename_component(jansson_notice ${TCEMU_JANSSON_NOTICE} REALPATH)
  endif()
else()
  find_library(TCEMU_JANSSON jansson)
  set(jansson_library ${TCEMU_JANSSON})
endif()
if(TCEMU_JANSSON_INCLUDE AND jansson_library)
  add_library(tcemu_jansson INTERFACE)
  target_include_directories(tcemu_jansson SYSTEM INTERFACE ${TCEMU_JANSSON_INCLUDE})
  target_link_libraries(tcemu_jansson INTERFACE ${jansson_library})
  return()
endif()

set(TCEMU_JANSSON_URL "" CACHE STRING "Where to get jansson 2.14's source, if not from the Internet")
set(jansson_sha256 c739578bf6b764aa0752db9a2fdadcfe921c78f1228c7ec0bb47fa804c55d17b)
set(jansson_urls https://deb.debian.org/debian/pool/main/j/jansson/jansson_2.14.orig.tar.gz
                 https://github.com/akheron/jansson/archive/v2.14.tar.gz)
set(jansson_folder ${PROJECT_BINARY_DIR}/jansson-2.14)
set(jansson_notice ${jansson_folder}/LICENSE)

# FetchContent would end a failed download with its own message, and no build of the library.
function(download_jansson)
  if(TCEMU_JANSSON_URL)
    set(jansson_urls ${TCEMU_JANSSON_URL})
  endif()
  set(archive ${jansson_folder}.tar.gz)
  foreach(url ${jansson_urls})
    message(STATUS "tcemu: downloading jansson from ${url}")
    file(DOWNLOAD ${url} ${archive} TIMEOUT 30 STATUS status)
    file(SHA256 ${archive} sha256)
    if(sha256 STREQUAL jansson_sha256)
      execute_process(COMMAND ${CMAKE_COMMAND} -E tar xf ${archive}
                      WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
      return()
    endif()
    list(GET status 1 reason)
    if(status MATCHES "^0;")
      set(reason "its SHA-256 is not ${jansson_sha256}")
    endif()
    string(APPEND failures "  ${url}: ${reason}\n")
  endforeach()

  set(severity WARNING)
  set(define -D)
  if(SKBUILD)
    set(severity FATAL_ERROR)
    set(define --config-settings=cmake.define.)
  endif()
  message(${severity}
          "The tcemu program cannot be built without jansson, and downloading it failed:\n${failures}"
          "Install libjansson-dev, or name a copy of jansson 2.14's archive with\n"
          "  ${define}TCEMU_JANSSON_URL=file:///PATH\n"
          "or do without the program with\n"
          "  ${define}TCEMU_CLI=OFF")
endfunction()

if(NOT EXISTS ${jansson_notice})
  download_jansson()
endif()
if(NOT EXISTS ${jansson_notice})
  return()
endif()

# Its own CMakeLists.txt is too old for CMake 4, and asks only what gcc and clang on POSIX all have.
set(json_inline inline)
foreach(feature long_long localeconv atomic_builtins sync_builtins)
  set(json_have_${feature} 1)
endforeach()
configure_file(${jansson_folder}/src/jansson_config.h.in ${jansson_folder}/src/jansson_config.h)
file(GENERATE OUTPUT ${jansson_folder}/src/jansson_private_config.h CONTENT "")
file(GLOB jansson_sources ${jansson_folder}/src/*.c)
add_library(tcemu_jansson STATIC ${jansson_sources})
target_include_directories(tcemu_jansson SYSTEM PUBLIC ${jansson_folder}/src)
foreach(feature STDINT_H UNISTD_H FCNTL_H SCHED_H SYS_TIME_H ATOMIC_BUILTINS SCHED_YIELD OPEN READ
                CLOSE GETPID GETTIMEOFDAY)
  target_compile_definitions(tcemu_jansson PRIVATE HAVE_${feature}=1)
endforeach()
# USE_URANDOM seeds its hash tables. Its warnings are not ours to mend.
target_compile_definitions(tcemu_jansson PRIVATE USE_URANDOM=1)
target_compile_options(tcemu_jansson PRIVATE -w)
