# The recorder. It needs no CUDA to build: the driver is loaded when a card is opened, and compiles
# the kernels itself.

# Instructions, inputs and comparisons. The tests draw their own inputs from it too.
add_library(tcemu_recorder STATIC any_shape.c comparison.c corner_cases.c draw.c emulate.c
            instruction.c kinds.c live_probe.c neighbours.c reduce.c tiles.c vector_file.c vectors.c
            cuda/pack.c cuda/ptx.c)
target_include_directories(tcemu_recorder PUBLIC ..)
target_link_libraries(tcemu_recorder PUBLIC tcemu_static Threads::Threads)

add_library(tcemu_driver STATIC cuda/driver.c)
target_link_libraries(tcemu_driver PUBLIC tcemu_recorder PRIVATE ${CMAKE_DL_LIBS})

if(TARGET tcemu_io)
  # What `tcemu record` and `tcemu validate` do. It reads and writes recordings.
  add_library(tcemu_harness STATIC replay.c session.c validation.c)
  target_link_libraries(tcemu_harness PUBLIC tcemu_io tcemu_driver)

  # For maintainers, and built only on request. Its source says how it is used.
  add_executable(compact_inputs EXCLUDE_FROM_ALL tools/compact_inputs.c)
  target_link_libraries(compact_inputs PRIVATE tcemu_io tcemu_recorder)
endif()
