set(portable
    portable/auction.cpp
    portable/block_diagonal.cpp
    portable/box_grid.cpp
    portable/coarsening.cpp
    portable/columns.cpp
    portable/components.cpp
    portable/dominance.cpp
    portable/equilibration.cpp
    portable/fields.cpp
    portable/ilu0.cpp
    portable/indices.cpp
    portable/interpolation.cpp
    portable/least_squares.cpp
    portable/long_rows.cpp
    portable/nodes.cpp
    portable/real_form.cpp
    portable/recurrence.cpp
    portable/residual.cpp
    portable/rows.cpp
    portable/scan.cpp
    portable/schur.cpp
    portable/sparse_product.cpp
    portable/survey.cpp
    portable/symmetry.cpp
    portable/transpose.cpp
    portable/triangular.cpp
    portable/vectors.cpp)
set(fronts
    fronts/assembly.cpp
    fronts/elimination.cpp
    fronts/places.cpp
    fronts/substitution.cpp
    fronts/update.cpp)
krylith_add_layer(krylith_kernels
    ${portable}
    ${fronts}
    basis.cpp
    callers_gpu.cpp
    cells/dense_factors.cpp
    cells/dense_solve.cpp
    cells/pattern.cpp
    cells/sparse.cpp
    device.cpp
    matrix_product.cpp
    nccl.cpp
    nccl_watchdog.cpp
    work_meter.cpp
    cpu/basis.cpp
    cpu/dense.cpp
    cpu/dense_product.cpp
    cpu/hardware.cpp
    cpu/host_allocator.cpp
    cpu/matrix_product.cpp
    cpu/memory.cpp
    cpu/page_pool.cpp
    cpu/residual.cpp
    cpu/sliced_product.cpp
    cpu/sparse_product.cpp
    cpu/triangular.cpp)
target_link_libraries(krylith_kernels PUBLIC OpenMP::OpenMP_CXX PRIVATE ${CMAKE_DL_LIBS})
# Calls into cuda/ drop out of a build without CUDA only if dead branches are removed.
target_compile_options(krylith_kernels PRIVATE "$<$<NOT:$<CONFIG:Release,RelWithDebInfo,MinSizeRel>>:-O1>")

# No fused multiply-adds in these, so that both back ends round alike and compensated sums stay exact.
# Those sums, and the signed zeros in cpu/matrix_product.cpp, would not survive fast math.
set_source_files_properties(${portable} cpu/basis.cpp cpu/matrix_product.cpp cpu/residual.cpp
    cpu/sliced_product.cpp cpu/sparse_product.cpp cpu/triangular.cpp
    cuda/matrix_product.cu cuda/multivector_product.cu cuda/sparse_product.cu PROPERTIES COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-ffp-contract=off>;$<$<COMPILE_LANGUAGE:CUDA>:-fmad=false;-Xcompiler=-ffp-contract=off>")

if(KRYLITH_HAS_CUDA)
    set_source_files_properties(${portable} ${fronts} cells/sparse.cpp PROPERTIES LANGUAGE CUDA)
    target_sources(krylith_kernels PRIVATE
        cells/dense_factors.cu
        cells/dense_solve.cu
        cuda/basis.cu
        cuda/context.cu
        cuda/cusparse_product.cu
        cuda/dense_product.cu
        cuda/hardware.cu
        cuda/matrix_product.cu
        cuda/multivector_product.cu
        cuda/node_sums.cu
        cuda/paged_columns.cu
        cuda/process_state.cu
        cuda/scan.cu
        cuda/sort.cu
        cuda/sparse_product.cu
        cuda/transfer.cu
        cuda/triangular.cu
        cuda/whole_cycle.cu)
    target_compile_options(krylith_kernels PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>")
    target_compile_definitions(krylith_kernels PUBLIC KRYLITH_HAS_CUDA)
    target_link_libraries(krylith_kernels PRIVATE CUDA::cusparse)
endif()
