set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 doubles the build time, and the hot loops are vectorised by hand.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(FABRICPROBE_SANITIZE)
  set(checks -fsanitize=${FABRICPROBE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${checks}>")
  add_link_options(-fsanitize=${FABRICPROBE_SANITIZE})
endif()

# Applies the project's warnings and code generation flags to a library or an app.
function(fabricprobe_compile_options target)
  # Designated initialisers leave defaulted members out on purpose.
  set(flags -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
  # g++ 12 sees an overflow in fmt's integer formatting that is not there.
  list(APPEND flags $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overflow>)
  # A fused multiply-add would let one seed find different host orders on different processors.
  list(APPEND flags -ffp-contract=off)
  # Position-independent code would otherwise stop the executor's small functions from being inlined.
  list(APPEND flags -fno-semantic-interposition)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${FABRICPROBE_WERROR})
endfunction()

# With CMAKE_UNITY_BUILD, as in the presets, a target compiles as one unit, in a third of the time. So the private names of
# its files must differ.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Makes `target` wait for a check that each file in `root` includes only from its own subfolder and those listed before it.
function(fabricprobe_check_includes target root)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/*pp ${root}/*.cu)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake)
  add_custom_command(OUTPUT includes.checked DEPENDS ${files} ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DROOT=${root} "-DORDER=${ARGN}" -P ${script}
                     COMMAND ${CMAKE_COMMAND} -E touch includes.checked)
  add_custom_target(${target}_includes DEPENDS includes.checked)
  add_dependencies(${target} ${target}_includes)
endfunction()

# Installed programs find the libraries beside them, wherever the prefix is moved, and an MPI where the build found it.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${bin_to_lib})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# An installed library, which others link as fabricprobe::`name`. It is shared, so that they need none of its dependencies.
# Its structs may grow in any minor release, so that number is part of the library's name.
function(fabricprobe_publish target name file)
  add_library(fabricprobe::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${file} DEFINE_SYMBOL ""
                                             VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  fabricprobe_compile_options(${target})
endfunction()
