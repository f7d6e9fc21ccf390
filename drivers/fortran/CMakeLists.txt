add_library(krylith_fortran SHARED krylith_c.f90 krylith_cells.f90 krylith_complex.f90 krylith.f90)
add_library(Krylith::fortran ALIAS krylith_fortran)
set_target_properties(krylith_fortran PROPERTIES
    EXPORT_NAME fortran
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/modules"
    VERSION ${PROJECT_VERSION} SOVERSION ${KRYLITH_SOVERSION})
target_include_directories(krylith_fortran PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules>")
target_link_libraries(krylith_fortran PRIVATE Krylith::krylith "$<BUILD_INTERFACE:krylith_flags>")
