#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/sort.hpp"

namespace krylith::cuda {

void sort_by_key(const Device& device, Array<Index>& keys, Array<Index>& values) {
    Array<Index> sorted_keys(device, keys.size()), sorted_values(device, keys.size());
    std::size_t bytes = 0;
    const auto sort = [&](void* workspace) {
        check(cub::DeviceRadixSort::SortPairs(
                  workspace, bytes, keys.data(), sorted_keys.data(), values.data(), sorted_values.data(),
                  static_cast<int>(keys.size()), 0, 32, device.context().stream()),
              "sort an array");
    };
    sort(nullptr);
    Array<char> workspace(device, bytes);
    sort(workspace.data());
    keys = std::move(sorted_keys);
    values = std::move(sorted_values);
}

}  // namespace krylith::cuda
