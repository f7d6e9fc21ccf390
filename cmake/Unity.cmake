# Unity builds. Most of a source's compile time goes on its headers, so sources are compiled in batches.
# CMake's own UNITY_BUILD leaves out CUDA before 3.31, and every source that has flags of its own.

# Batches a target's sources: those under one subfolder of the current one that share a language and
# COMPILE_OPTIONS. A source with SKIP_UNITY_BUILD_INCLUSION stays alone. The target's include path must
# reach the current folder by its name, as a layer's does.
function(krylith_compile_in_batches target)
    if(KRYLITH_UNITY)
        # Deferred, so that it sees the sources and flags that the rest of the CMakeLists.txt adds.
        cmake_language(EVAL CODE "cmake_language(DEFER CALL krylith_make_batches ${target})")
    endif()
endfunction()

# The name of a source's batch, or nothing if it has settings that a batch would lose.
function(krylith_batch_of source result)
    set(${result} "" PARENT_SCOPE)
    foreach(setting IN ITEMS SKIP_UNITY_BUILD_INCLUSION COMPILE_DEFINITIONS COMPILE_FLAGS INCLUDE_DIRECTORIES)
        get_property(value SOURCE ${source} PROPERTY ${setting})
        if(value)
            return()
        endif()
    endforeach()
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
    if(source MATCHES "^([^/]+)/")
        set(name ${CMAKE_MATCH_1})
    endif()
    get_property(options SOURCE ${source} PROPERTY COMPILE_OPTIONS)
    if(options)
        string(MD5 digest "${options}")
        string(SUBSTRING ${digest} 0 6 digest)
        string(APPEND name _${digest})
    endif()
    get_property(language SOURCE ${source} PROPERTY LANGUAGE)
    if(language STREQUAL "CUDA")
        set(${result} ${name}.cu PARENT_SCOPE)
    elseif(language STREQUAL "CXX")
        set(${result} ${name}.cpp PARENT_SCOPE)
    endif()
endfunction()

function(krylith_make_batches target)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME layer)
    get_target_property(sources ${target} SOURCES)
    set(batches "")
    foreach(source IN LISTS sources)
        krylith_batch_of(${source} batch)
        list(APPEND batches ${batch})
        list(APPEND members_${batch} ${source})
    endforeach()
    list(REMOVE_DUPLICATES batches)

    foreach(batch IN LISTS batches)
        set(members ${members_${batch}})
        list(LENGTH members count)
        if(count EQUAL 1)
            continue()
        endif()
        list(TRANSFORM members REPLACE ".+" "#include \"${layer}/\\0\"\n" OUTPUT_VARIABLE lines)
        list(JOIN lines "" text)
        set(file "${CMAKE_CURRENT_BINARY_DIR}/batches/${batch}")
        file(CONFIGURE OUTPUT "${file}" CONTENT "${text}")
        target_sources(${target} PRIVATE "${file}")
        set_source_files_properties(${members} PROPERTIES HEADER_FILE_ONLY ON)

        list(GET members 0 first)
        get_property(options SOURCE ${first} PROPERTY COMPILE_OPTIONS)
        # GCC takes an included source for a header, where a member of a file-local type would be a fault.
        set_property(SOURCE "${file}" PROPERTY COMPILE_OPTIONS ${options}
            "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>"
            "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<CXX_COMPILER_ID:GNU>>:-Xcompiler=-Wno-subobject-linkage>")
    endforeach()
endfunction()
