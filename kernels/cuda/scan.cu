#include <cub/block/block_scan.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/workspace.cuh"
#include "kernels/scan.hpp"

namespace krylith::cuda {
namespace {

constexpr int scan_threads = 1024;

__global__ void __launch_bounds__(scan_threads)
    offsets_kernel(Index* counts, Index size, GlobalIndex* total) {
    using Scan = cub::BlockScan<GlobalIndex, scan_threads, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    const Index each = divide_up(size, scan_threads), begin = min(Index(threadIdx.x) * each, size),
                end = min(begin + each, size);
    GlobalIndex sum = 0;
    for (Index i = begin; i < end; ++i) sum += counts[i];
    Scan(storage).ExclusiveSum(sum, sum);
    for (Index i = begin; i < end; ++i) {
        const Index count = counts[i];
        counts[i] = static_cast<Index>(sum);
        sum += count;
    }
    if (threadIdx.x + 1 == scan_threads) counts[size] = static_cast<Index>(*total = sum);
}

}  // namespace

GlobalIndex few_counts_to_offsets(const Device& device, std::span<Index> counts) {
    Context& gpu = device.context();
    auto* total = static_cast<GlobalIndex*>(gpu.mailbox());
    launch(gpu, {1, scan_threads}, offsets_kernel, counts.data(), static_cast<Index>(counts.size()) - 1,
           total);
    gpu.wait();
    return *total;
}

void exclusive_scan(const Device& device, std::span<Index> values) {
    with_workspace(device, "scan an array", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, values.data(), static_cast<int>(values.size()),
                                             device.context().stream());
    });
}

}  // namespace krylith::cuda
