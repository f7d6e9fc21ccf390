add_executable(bratu bratu.cpp)
target_link_libraries(bratu PRIVATE Krylith::krylith krylith_flags)

if(KRYLITH_HAS_FORTRAN)
    add_executable(bratu_fortran bratu.f90)
    target_link_libraries(bratu_fortran PRIVATE Krylith::fortran krylith_flags)
endif()

if(KRYLITH_HAS_SUNDIALS AND TARGET SUNDIALS::cvode AND TARGET SUNDIALS::sunlinsolklu)
    add_executable(reactor reactor.cpp)
    target_link_libraries(reactor PRIVATE
        Krylith::sundials SUNDIALS::cvode SUNDIALS::nvecserial SUNDIALS::sunlinsolklu krylith_flags)
endif()
