# The recorder. Only the part that talks to a card needs CUDA, and of CUDA only cuda.h: the driver is
# loaded when a card is opened, and compiles the kernels itself.
option(TCEMU_CUDA "Build the recorder's GPU code if CUDA is found" ON)
if(TCEMU_CUDA)
  find_program(TCEMU_NVCC nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH PATH_SUFFIXES bin)
  get_filename_component(nvcc_folder "${TCEMU_NVCC}" DIRECTORY)
  find_path(TCEMU_CUDA_INCLUDE cuda.h
            HINTS ${CUDAToolkit_ROOT} ENV CUDA_PATH ${nvcc_folder}/.. PATHS /usr/local/cuda
            PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
endif()

# Instructions, inputs and comparisons. The tests draw their own inputs from it too.
add_library(tcemu_recorder STATIC any_shape.c comparison.c corner_cases.c draw.c emulate.c
            instruction.c kinds.c live_probe.c neighbours.c reduce.c tiles.c cuda/pack.c cuda/ptx.c)
target_include_directories(tcemu_recorder PUBLIC ..)
target_link_libraries(tcemu_recorder PUBLIC tcemu_static Threads::Threads)

if(TCEMU_CUDA AND TCEMU_CUDA_INCLUDE)
  message(STATUS "Recorder: using CUDA from ${TCEMU_CUDA_INCLUDE}")
  add_library(tcemu_driver STATIC cuda/driver.c)
  target_include_directories(tcemu_driver SYSTEM PRIVATE ${TCEMU_CUDA_INCLUDE})
  target_link_libraries(tcemu_driver PRIVATE ${CMAKE_DL_LIBS})
else()
  message(STATUS "Recorder: no CUDA, so `tcemu record` cannot use a GPU")
  add_library(tcemu_driver STATIC cuda/absent.c)
endif()
target_link_libraries(tcemu_driver PUBLIC tcemu_recorder)

if(TARGET tcemu_io)
  # What `tcemu record` and `tcemu validate` do. It reads and writes recordings.
  add_library(tcemu_harness STATIC replay.c session.c validation.c)
  target_link_libraries(tcemu_harness PUBLIC tcemu_io tcemu_driver)

  # For maintainers, and built only on request. docs/guides/recording.md says how it is used.
  add_executable(compact_inputs EXCLUDE_FROM_ALL tools/compact_inputs.c)
  target_link_libraries(compact_inputs PRIVATE tcemu_io tcemu_recorder)
endif()
