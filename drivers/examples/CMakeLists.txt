add_executable(bratu bratu.cpp)
target_link_libraries(bratu PRIVATE Krylith::krylith krylith_flags)

add_executable(replay replay.cpp)
target_link_libraries(replay PRIVATE Krylith::krylith krylith_flags)

if(KRYLITH_HAS_FORTRAN)
    add_executable(bratu_fortran bratu.f90)
    target_link_libraries(bratu_fortran PRIVATE Krylith::fortran krylith_flags)
endif()

if(KRYLITH_HAS_SUNDIALS AND TARGET SUNDIALS::cvode AND TARGET SUNDIALS::sunlinsolklu)
    add_executable(reactor reactor.cpp)
    target_link_libraries(reactor PRIVATE
        Krylith::sundials SUNDIALS::cvode SUNDIALS::nvecserial SUNDIALS::sunlinsolklu krylith_flags)
endif()

if(KRYLITH_SUNDIALS_HAS_CUDA AND TARGET SUNDIALS::cvode AND TARGET SUNDIALS::sunlinsolcusolversp)
    add_executable(kinetics kinetics.cu)
    target_link_libraries(kinetics PRIVATE Krylith::sundials SUNDIALS::cvode SUNDIALS::nveccuda
        SUNDIALS::sunmatrixcusparse SUNDIALS::sunlinsolcusolversp CUDA::cusparse CUDA::cusolver krylith_flags)
endif()
