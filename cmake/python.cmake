# What a wheel has beside the package: the library, under a name with no version, and the program.
add_library(tcemu_python SHARED ${library_objects})
target_link_libraries(tcemu_python PRIVATE Threads::Threads m)
# Apple's linker refuses undefined symbols without being asked, and does not know the option.
if(NOT APPLE)
  target_link_options(tcemu_python PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(tcemu_python PROPERTIES OUTPUT_NAME tcemu SUFFIX .so
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
install(TARGETS tcemu_python LIBRARY DESTINATION tcemu COMPONENT python)
add_custom_target(tcemu_wheel DEPENDS tcemu_python)

# The program has its own copy of the library, since it calls functions that the shared one hides.
if(TARGET tcemu)
  add_dependencies(tcemu_wheel tcemu)
  install(TARGETS tcemu RUNTIME DESTINATION tcemu COMPONENT python)
  install(FILES ${jansson_notice} DESTINATION ${SKBUILD_METADATA_DIR}/licenses
          RENAME LICENSE.jansson COMPONENT python)
endif()
