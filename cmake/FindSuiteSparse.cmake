# Defines SuiteSparse::BTF and SuiteSparse::AMD. SuiteSparse installs CMake files of its own only from 7.0.

find_path(SuiteSparse_INCLUDE_DIR btf.h PATH_SUFFIXES suitesparse)
set(SuiteSparse_LIBRARY_VARIABLES "")
foreach(library IN ITEMS amd btf suitesparseconfig)
    find_library(SuiteSparse_${library}_LIBRARY ${library})
    list(APPEND SuiteSparse_LIBRARY_VARIABLES SuiteSparse_${library}_LIBRARY)
endforeach()
mark_as_advanced(SuiteSparse_INCLUDE_DIR ${SuiteSparse_LIBRARY_VARIABLES})

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(SuiteSparse
    REQUIRED_VARS ${SuiteSparse_LIBRARY_VARIABLES} SuiteSparse_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Install libsuitesparse-dev, or add SuiteSparse's prefix to CMAKE_PREFIX_PATH.")

# What each library calls is listed too, for static builds.
if(SuiteSparse_FOUND AND NOT TARGET SuiteSparse::AMD)
    add_library(SuiteSparse::AMD UNKNOWN IMPORTED)
    set_target_properties(SuiteSparse::AMD PROPERTIES
        IMPORTED_LOCATION "${SuiteSparse_amd_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${SuiteSparse_INCLUDE_DIR}"
        INTERFACE_LINK_LIBRARIES "${SuiteSparse_suitesparseconfig_LIBRARY}")
endif()
if(SuiteSparse_FOUND AND NOT TARGET SuiteSparse::BTF)
    add_library(SuiteSparse::BTF UNKNOWN IMPORTED)
    set_target_properties(SuiteSparse::BTF PROPERTIES
        IMPORTED_LOCATION "${SuiteSparse_btf_LIBRARY}"
        INTERFACE_INCLUDE_DIRECTORIES "${SuiteSparse_INCLUDE_DIR}")
endif()
