# Compiler flags, and the rule that keeps dependencies pointing one way.

add_library(krylith_flags INTERFACE)
target_compile_options(krylith_flags INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
    # GCC 12 raises -Wrestrict falsely inside std::string.
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>"
    # Clang warns where it declines `omp simd`, which is only a hint.
    "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed>"
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic>"
    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2018;-Wall;-Wextra>"
    "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers>")
if(KRYLITH_WERROR)
    target_compile_options(krylith_flags INTERFACE
        "$<$<COMPILE_LANGUAGE:C,CXX>:-Werror>"
        "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-Werror>"
        "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Werror all-warnings>")
endif()
if(KRYLITH_SANITIZE)
    # Under ASan, GCC takes parts of its own <regex> for uninitialised.
    target_compile_options(krylith_flags INTERFACE
        "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>"
        "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>")
    target_link_options(krylith_flags INTERFACE -fsanitize=address -fsanitize=undefined)
endif()

# Makes the current folder a library whose headers are included as "<folder>/...". The include path
# holds a link to this folder alone, so only targets that link the layer can include from it.
function(krylith_add_layer target)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
    set(include_root "${PROJECT_BINARY_DIR}/include/${target}")
    file(MAKE_DIRECTORY "${include_root}")
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${include_root}/${folder}" SYMBOLIC)
    add_library(${target} STATIC ${ARGN})
    target_include_directories(${target} PUBLIC "${include_root}")
    target_link_libraries(${target} PUBLIC krylith_flags)
    krylith_compile_in_batches(${target})
endfunction()
