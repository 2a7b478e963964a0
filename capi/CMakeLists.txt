# Builds and installs trackevent for C and C++. See docs/c.md.
#
# Cargo builds an archive, which holds all of Rust's runtime. cmake/one-object.cmake makes one object of it
# that has no global names but ours, and both libraries are that object.

cmake_minimum_required(VERSION 3.20)

file(STRINGS Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(trackevent VERSION ${version} DESCRIPTION "Writes Perfetto's native traces" LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)

option(TRACKEVENT_DISABLED "Compile tracing out of all that links trackevent, and build no Rust" OFF)
option(TRACKEVENT_INSTALL "Install the header, the libraries and their packages" ${is_top_level})
set(TRACKEVENT_CARGO_PROFILE release CACHE STRING "Cargo's profile, whatever CMAKE_BUILD_TYPE is")
set(TRACKEVENT_CARGO_TARGET "" CACHE STRING "Rust's name for the target, when cross-compiling")
set(TRACKEVENT_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(TRACKEVENT_CARGO_FLAGS "" CACHE STRING "A list of further arguments for `cargo build`")

set(header "${PROJECT_SOURCE_DIR}/include/trackevent.h")
set(includes "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

if(TRACKEVENT_DISABLED)
  foreach(target trackevent trackevent_static)
    add_library(${target} INTERFACE)
    target_include_directories(${target} INTERFACE ${includes})
    target_compile_definitions(${target} INTERFACE TRACKEVENT_DISABLED)
  endforeach()
  set(pc_cflags " -DTRACKEVENT_DISABLED")
  set(pc_libs "")
  set(pc_libs_private "")
else()
  include(cmake/libraries.cmake)
  set(pc_cflags "")
  set(pc_libs "-L\${libdir} -ltrackevent")
  list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE pc_libs_private)
  list(JOIN pc_libs_private " " pc_libs_private)
endif()

set_target_properties(trackevent_static PROPERTIES EXPORT_NAME static)
add_library(trackevent::trackevent ALIAS trackevent)
add_library(trackevent::static ALIAS trackevent_static)

if(TRACKEVENT_INSTALL)
  set(package "${CMAKE_INSTALL_LIBDIR}/cmake/trackevent")
  install(TARGETS trackevent trackevent_static EXPORT trackevent)
  install(FILES "${header}" TYPE INCLUDE)
  install(FILES tsan.supp DESTINATION "${CMAKE_INSTALL_DATADIR}/trackevent")
  install(EXPORT trackevent NAMESPACE trackevent:: FILE trackeventConfig.cmake DESTINATION "${package}")
  write_basic_package_version_file(trackeventConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES "${PROJECT_BINARY_DIR}/trackeventConfigVersion.cmake" DESTINATION "${package}")

  # The paths start from the file itself, so they hold after `cmake --install --prefix` or a move.
  file(RELATIVE_PATH pc_includedir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/trackevent.pc.in trackevent.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/trackevent.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endif()
