#pragma once

// In place of Open MPI's extensions, the ones that MPICH has in mpi.h.
#ifndef MPIX_GPU_SUPPORT_CUDA
#define MPIX_GPU_SUPPORT_CUDA 0
extern "C" int MPIX_GPU_query_support(int gpu_type, int* is_supported);
extern "C" int MPIX_Query_cuda_support();
#endif
