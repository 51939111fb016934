# libtcemu_oracle, built where GMP and MPFR are installed.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(tcemu_mpfr QUIET IMPORTED_TARGET mpfr>=4 gmp)
endif()
if(NOT tcemu_mpfr_FOUND)
  return()
endif()

file(GLOB oracle_sources CONFIGURE_DEPENDS src/oracle/*.c)
# It has its own copy of the plumbing that the shared libtcemu hides.
add_library(tcemu_oracle STATIC ${oracle_sources} src/base/error.c src/base/sized.c)
add_library(tcemu::oracle ALIAS tcemu_oracle)
set_target_properties(tcemu_oracle PROPERTIES EXPORT_NAME oracle)
target_link_libraries(tcemu_oracle PRIVATE $<BUILD_INTERFACE:PkgConfig::tcemu_mpfr>
                      INTERFACE $<BUILD_INTERFACE:tcemu_static>
                                "$<INSTALL_INTERFACE:tcemu::tcemu;mpfr;gmp>")
