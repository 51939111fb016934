# Builds the tables in models/cublas into the library, as strings.
file(GLOB plan_tables CONFIGURE_DEPENDS models/cublas/*.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${plan_tables})

set(strings "")
foreach(table ${plan_tables})
  file(READ ${table} text)
  string(REGEX REPLACE "[\\\"?]" "\\\\\\0" text "${text}")
  string(REPLACE "\n" "\\n\"\n\"" text "${text}")
  string(APPEND strings "\"${text}\",\n")
endforeach()

set(plan_tables_source ${PROJECT_BINARY_DIR}/plan_tables.c)
file(GENERATE OUTPUT ${plan_tables_source}
     CONTENT "const char *const tcemu_builtin_tables[] = {\n${strings}0};\n")
set_source_files_properties(${plan_tables_source} PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
