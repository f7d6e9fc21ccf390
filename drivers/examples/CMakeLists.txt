add_executable(bratu bratu.cpp)
target_link_libraries(bratu PRIVATE Krylith::krylith krylith_flags)

if(KRYLITH_HAS_FORTRAN)
    add_executable(bratu_fortran bratu.f90)
    target_link_libraries(bratu_fortran PRIVATE Krylith::fortran krylith_flags)
endif()
