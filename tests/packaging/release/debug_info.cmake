# abidiff reads layouts and enums from debug information. As CMAKE_PROJECT_INCLUDE, this adds it to the
# interface's sources alone, in any version of the project. abidw 2.2 fails on gfortran's, so of the Fortran
# library only the symbols are compared.

function(krylith_describe_interface)
    foreach(target IN ITEMS krylith_interface krylith_sundials)
        if(TARGET ${target})
            target_compile_options(${target} PRIVATE -g)
        endif()
    endforeach()
endfunction()
cmake_language(DEFER CALL krylith_describe_interface)
