# Links Cargo's ARCHIVE into one OBJECT, whose only global names are those that HEADER declares.
#
# The archive also has the names of Rust's runtime, and its own versions of some of the C library's. Those
# would clash with any other Rust library in the program, or take the place of the system's.

if(EXISTS "${OBJECT}" AND NOT "${ARCHIVE}" IS_NEWER_THAN "${OBJECT}" AND NOT "${HEADER}" IS_NEWER_THAN "${OBJECT}")
  return()
endif()

file(STRINGS "${HEADER}" declarations REGEX "^TRACKEVENT_DETAIL_API ")
string(REGEX MATCHALL "trackevent_[a-z0-9_]+(\\(|\\[[0-9]+\\])" names "${declarations}")
list(TRANSFORM names REPLACE "[[(].*" "")
list(TRANSFORM names PREPEND --undefined= OUTPUT_VARIABLE roots)
list(TRANSFORM names PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)

execute_process(
  COMMAND "${LINKER}" -r --gc-sections ${roots} --whole-archive "${ARCHIVE}" -o "${OBJECT}.linked"
  COMMAND_ERROR_IS_FATAL ANY)
# A linker keeps one of all the section groups that have a name, and another library's would not have our
# local names. The bitcode is only for Rust's own link-time optimization. The code that was left out has left
# undefined names behind, of which GNU ld makes even the weak ones strong. Rust's local names stay for profiles.
execute_process(
  COMMAND "${OBJCOPY}" ${kept} --remove-section=.group --remove-section=.llvmbc --remove-section=.llvmcmd
          --wildcard --strip-unneeded-symbol=!trackevent_* --strip-unneeded-symbol=!_[RZ]* --strip-unneeded-symbol=*
          --strip-debug "${OBJECT}.linked" "${OBJECT}"
  COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE "${OBJECT}.linked")
