#include <cub/device/device_scan.cuh>

#include "kernels/cuda/launch.cuh"
#include "kernels/scan.hpp"

namespace krylith::cuda {

void exclusive_scan(const Device& device, std::span<Index> values) {
    std::size_t bytes = 0;
    const auto scan = [&](void* workspace) {
        check(cub::DeviceScan::ExclusiveSum(workspace, bytes, values.data(), static_cast<int>(values.size()),
                                            device.context().stream()),
              "scan an array");
    };
    scan(nullptr);
    Array<char> workspace(device, bytes);
    scan(workspace.data());
}

}  // namespace krylith::cuda
