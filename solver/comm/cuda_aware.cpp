#include "solver/comm/cuda_aware.hpp"

#include <cstdint>
#include <cstdlib>

#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include "kernels/loaded_library.hpp"
#include "solver/comm/communicator.hpp"

namespace krylith {
namespace {

#ifdef OMPI_HAVE_MPI_EXT_CUDA
// Open MPI 4's query tells how it was built. This control variable tells whether the support is switched on.
bool is_switched_on() {
    int level = MPI_THREAD_SINGLE, index = 0, count = 0;
    MPI_Query_thread(&level);  // Open MPI 4 takes the level given below for all of MPI's
    if (MPI_T_init_thread(level, &level) != MPI_SUCCESS) return false;
    std::uint64_t value = 0;  // room for a bool or an int, which differs between versions
    MPI_T_cvar_handle variable = MPI_T_CVAR_HANDLE_NULL;
    if (MPI_T_cvar_get_index("opal_cuda_support", &index) == MPI_SUCCESS &&
        MPI_T_cvar_handle_alloc(index, nullptr, &variable, &count) == MPI_SUCCESS) {
        MPI_T_cvar_read(variable, &value);
        MPI_T_cvar_handle_free(&variable);
    }
    MPI_T_finalize();
    return value != 0;
}

bool ask_mpi() { return MPIX_Query_cuda_support() == 1 && is_switched_on(); }
#elif defined(MPIX_GPU_SUPPORT_CUDA)
// Not MPIX_Query_cuda_support: in MPICH 3.4 it wraps the call below, and wrongly asserts that it fails.
bool ask_mpi() {
    int supported = 0;
    return MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &supported) == MPI_SUCCESS && supported != 0;
}
#else
bool ask_mpi() { return false; }
#endif

}  // namespace

bool mpi_is_cuda_aware() {
    if (!mpi_is_running()) return false;
    static const bool answer = ask_mpi();
    return answer;
}

bool mpi_may_use_ucx_without_cuda() {
    return is_loaded("libucp.so") && list_allows(std::getenv("OMPI_MCA_pml"), "ucx") &&
           !(is_loaded("libuct_cuda.so") && list_allows(std::getenv("UCX_TLS"), "cuda"));
}

bool list_allows(const char* components, std::string_view wanted) {
    const std::string_view list = components != nullptr && *components != '\0' ? components : "all";
    const auto names = [&](std::string_view name) { return list.find(name) != std::string_view::npos; };
    return list.starts_with('^') ? !names(wanted) : names("all") || names(wanted);
}

}  // namespace krylith
