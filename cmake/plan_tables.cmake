# Builds the tables in models/cublas and models/cudnn into the library, as arrays of strings.
function(embed_tables library array)
  file(GLOB tables CONFIGURE_DEPENDS models/${library}/*.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})

  set(strings "")
  foreach(table ${tables})
    file(READ ${table} text)
    string(REGEX REPLACE "[\\\"?]" "\\\\\\0" text "${text}")
    string(REPLACE "\n" "\\n\"\n\"" text "${text}")
    string(APPEND strings "\"${text}\",\n")
  endforeach()

  set(source ${PROJECT_BINARY_DIR}/${library}_tables.c)
  file(GENERATE OUTPUT ${source} CONTENT "const char *const ${array}[] = {\n${strings}0};\n")
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  set(plan_tables_source ${plan_tables_source} ${source} PARENT_SCOPE)
endfunction()

embed_tables(cublas tcemu_builtin_tables)
embed_tables(cudnn tcemu_cudnn_tables)
