# Defines the shared library `trackevent`, the static library `trackevent_static`, and `system_libraries`.

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "trackevent's C library needs Linux. Set TRACKEVENT_DISABLED=ON to compile tracing out.")
endif()
if(CMAKE_CROSSCOMPILING AND NOT TRACKEVENT_CARGO_TARGET)
  message(FATAL_ERROR "To cross-compile, set TRACKEVENT_CARGO_TARGET, for example to aarch64-unknown-linux-gnu.")
endif()
find_program(TRACKEVENT_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
if(NOT TRACKEVENT_CARGO)
  message(FATAL_ERROR "trackevent needs Rust's cargo. Put it on the PATH, or set TRACKEVENT_CARGO to it.")
endif()

set(profile_folder "${TRACKEVENT_CARGO_PROFILE}")
if(profile_folder MATCHES "^(dev|test)$")
  set(profile_folder debug)
endif()
set(archive "${TRACKEVENT_CARGO_TARGET_DIR}/${TRACKEVENT_CARGO_TARGET}/${profile_folder}/libtrackevent_capi.a")
cmake_path(NORMAL_PATH archive)
set(object "${PROJECT_BINARY_DIR}/trackevent.o")
set(cargo_flags --profile "${TRACKEVENT_CARGO_PROFILE}" --target-dir "${TRACKEVENT_CARGO_TARGET_DIR}")
if(TRACKEVENT_CARGO_TARGET)
  list(APPEND cargo_flags --target "${TRACKEVENT_CARGO_TARGET}")
endif()

# This runs in every build, since only Cargo knows what is out of date.
add_custom_target(trackevent_object
  COMMAND "${TRACKEVENT_CARGO}" build --locked --package trackevent-capi --lib ${cargo_flags} ${TRACKEVENT_CARGO_FLAGS}
  COMMAND "${CMAKE_COMMAND}" "-DARCHIVE=${archive}" "-DHEADER=${header}" "-DOBJECT=${object}"
          "-DLINKER=${CMAKE_LINKER}" "-DOBJCOPY=${CMAKE_OBJCOPY}" -P "${CMAKE_CURRENT_LIST_DIR}/one-object.cmake"
  BYPRODUCTS "${object}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  USES_TERMINAL VERBATIM)
set_source_files_properties("${object}" PROPERTIES EXTERNAL_OBJECT TRUE GENERATED TRUE)

set(system_libraries pthread dl m rt)
add_library(trackevent SHARED "${object}")
add_library(trackevent_static STATIC "${object}")
foreach(target trackevent trackevent_static)
  add_dependencies(${target} trackevent_object)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME trackevent LINKER_LANGUAGE C)
  target_include_directories(${target} INTERFACE ${includes})
  target_link_libraries(${target} PRIVATE ${system_libraries})
endforeach()
set_target_properties(trackevent PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(trackevent PRIVATE LINKER:--gc-sections,-z,relro,-z,now)
