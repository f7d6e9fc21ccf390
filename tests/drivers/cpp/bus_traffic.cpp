#include "tests/drivers/cpp/bus_traffic.hpp"

#include <atomic>

#ifdef KRYLITH_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace krylith::test {
namespace {

std::atomic<bool> watching_bus = false;
std::atomic<std::size_t> bus_bytes = 0;

}  // namespace

std::size_t bytes_across_bus() {
    watching_bus = true;
    return bus_bytes;
}

#ifdef KRYLITH_HAS_CUDA
namespace {

bool is_on_gpu(const void* pointer) {
    cudaPointerAttributes found{};
    cudaPointerGetAttributes(&found, pointer);
    return found.type == cudaMemoryTypeDevice || found.type == cudaMemoryTypeManaged;
}

}  // namespace

// The linker sends Krylith's copies here: see --wrap in CMakeLists.txt.
extern "C" decltype(cudaMemcpyAsync) __real_cudaMemcpyAsync;
extern "C" cudaError_t __wrap_cudaMemcpyAsync(void* to, const void* from, std::size_t bytes,
                                              cudaMemcpyKind kind, cudaStream_t stream) {
    if (watching_bus && is_on_gpu(to) != is_on_gpu(from)) bus_bytes += bytes;
    return __real_cudaMemcpyAsync(to, from, bytes, kind, stream);
}
#endif

}  // namespace krylith::test
