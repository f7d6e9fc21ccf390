# Defines METIS::METIS, for METIS 5 with indices of either width.

find_path(METIS_INCLUDE_DIR metis.h PATH_SUFFIXES metis)
find_library(METIS_LIBRARY metis)
find_library(METIS_GKLIB_LIBRARY GKlib)  # Part of METIS until 5.1, and a library of its own since.
mark_as_advanced(METIS_INCLUDE_DIR METIS_LIBRARY METIS_GKLIB_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(METIS
    REQUIRED_VARS METIS_LIBRARY METIS_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Install libmetis-dev, or add METIS's prefix to CMAKE_PREFIX_PATH.")

if(METIS_FOUND AND NOT TARGET METIS::METIS)
    add_library(METIS::METIS UNKNOWN IMPORTED)
    set_target_properties(METIS::METIS PROPERTIES
        IMPORTED_LOCATION "${METIS_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${METIS_INCLUDE_DIR}")
    if(METIS_GKLIB_LIBRARY)
        target_link_libraries(METIS::METIS INTERFACE "${METIS_GKLIB_LIBRARY}")
    endif()
endif()
