#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/sort.hpp"
#include "kernels/cuda/workspace.cuh"

namespace krylith::cuda {

void sort_by_key(const Device& device, Array<Index>& keys, Array<Index>& values) {
    Array<Index> sorted_keys(device, keys.size()), sorted_values(device, keys.size());
    with_workspace(device, "sort an array", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(
            workspace, bytes, keys.data(), sorted_keys.data(), values.data(), sorted_values.data(),
            static_cast<int>(keys.size()), 0, 32, device.context().stream());
    });
    keys = std::move(sorted_keys);
    values = std::move(sorted_values);
}

template <class T>
void sort_without_repeats(const Device& device, Array<T>& values) {
    const auto count = static_cast<int>(values.size());
    const cudaStream_t stream = device.context().stream();
    Array<T> sorted(device, count);
    Array<int> kept(device, 1);
    with_workspace(device, "sort an array", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortKeys(workspace, bytes, values.data(), sorted.data(), count, 0,
                                              8 * sizeof(T), stream);
    });
    with_workspace(device, "sort an array", [&](void* workspace, std::size_t& bytes) {
        return cub::DeviceSelect::Unique(workspace, bytes, sorted.data(), values.data(), kept.data(), count,
                                         stream);
    });
    values.shorten(value_at(device, kept.data()));
}

template void sort_without_repeats(const Device&, Array<Index>&);
template void sort_without_repeats(const Device&, Array<GlobalIndex>&);

}  // namespace krylith::cuda
