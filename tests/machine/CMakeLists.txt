# Machines that fail, or that are not at hand, played by stand-ins for NCCL, CUDA and MPI.

# Under NCCL's name, in a folder where no other program looks.
add_library(nccl_stand_in SHARED nccl_stand_in.cpp)
target_link_libraries(nccl_stand_in PRIVATE krylith_flags ${CMAKE_DL_LIBS})
target_compile_options(nccl_stand_in PRIVATE -O0)
set_target_properties(nccl_stand_in PROPERTIES OUTPUT_NAME nccl SOVERSION 2 CXX_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stand_ins")

krylith_add_test(machine_test RANKS 1 2 3 LIBRARIES krylith_drivers nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
    SOURCES choice_test.cpp nccl_test.cpp one_rank_fails_test.cpp pretence.cpp ../drivers/program.cpp
    ../solver/coupled_systems.cpp)
add_dependencies(machine_test nccl_stand_in)
set(wrapped posix_memalign MPIX_Query_cuda_support)
if(KRYLITH_HAS_CUDA)
    target_sources(machine_test PRIVATE cuda_pretence.cu)
    list(APPEND wrapped cudaDeviceGetAttribute cudaGetDevice cudaGetDeviceCount cudaGetDeviceProperties
        cudaGetDeviceProperties_v2 cudaGetLastError cudaMalloc cudaMallocFromPoolAsync cudaMallocHost
        cudaMemcpyAsync cudaMemGetInfo cudaMemPoolCreate cudaMemPoolGetAttribute cudaSetDevice)
endif()
list(TRANSFORM wrapped PREPEND "LINKER:--wrap=")
target_link_options(machine_test PRIVATE ${wrapped})

# This one leaves its process with no GPU, so it runs alone.
add_test(NAME machine_test.real_fault
         COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:machine_test>
                 --gtest_also_run_disabled_tests --gtest_filter=*.DISABLED_AnIllegalAddress*)
set_tests_properties(machine_test.real_fault PROPERTIES
    ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS 3 TIMEOUT 120)

add_test(NAME scripts.login_node COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/login_node.sh)

krylith_add_test(mpich_test RANKS 1 SOURCES mpich/mpich_test.cpp ${PROJECT_SOURCE_DIR}/solver/comm/cuda_aware.cpp)
target_include_directories(mpich_test BEFORE PRIVATE mpich)
# In a unity build the library's own cuda_aware.cpp comes in with its neighbours. The linker takes the first.
target_link_options(mpich_test PRIVATE LINKER:--allow-multiple-definition)
