krylith_add_layer(krylith_kernels device.cpp)
target_link_libraries(krylith_kernels PUBLIC OpenMP::OpenMP_CXX)
# Calls into cuda/ drop out of a build without CUDA only if dead branches are removed.
target_compile_options(krylith_kernels PRIVATE "$<$<CONFIG:Debug>:-O1>")

if(KRYLITH_HAS_CUDA)
    target_sources(krylith_kernels PRIVATE cuda/context.cu)
    target_compile_definitions(krylith_kernels PUBLIC KRYLITH_HAS_CUDA)
    target_link_libraries(krylith_kernels PRIVATE CUDA::cusparse)
endif()
