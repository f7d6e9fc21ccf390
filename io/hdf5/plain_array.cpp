#include "io/hdf5/plain_array.hpp"

#include <algorithm>
#include <vector>

#include "io/input.hpp"
#include "kernels/cpu/tasks.hpp"

namespace krylith::io::hdf5 {

template <class T>
std::optional<PlainArray> PlainArray::of(const Object& dataset) {
    const Handle stored = dataset.place.own(H5Dget_type(dataset.id));
    const auto is = [&](hid_t type) { return H5Tequal(stored, type) > 0; };
    const bool is_real = std::is_same_v<T, double>, is_narrow = !is_real && is(H5T_NATIVE_INT32);
    const haddr_t offset = H5Dget_offset(dataset.id);
    const hssize_t count = H5Sget_simple_extent_npoints(dataset.place.own(H5Dget_space(dataset.id)));
    if ((!is_narrow && !is(is_real ? H5T_NATIVE_DOUBLE : H5T_NATIVE_INT64)) || offset > INT64_MAX / 2 ||
        H5Dget_storage_size(dataset.id) != count * H5Tget_size(stored))
        return {};
    return PlainArray{dataset.place, static_cast<GlobalIndex>(offset), is_narrow};
}

template <class T>
void PlainArray::read(GlobalIndex first, std::span<T> values, int threads) const {
    constexpr GlobalIndex piece = 1 << 16;  // stays in the cache until it is widened
    const Descriptor file = open_file(place.file);
    const auto fill = [&](auto part, GlobalIndex position) {
        const GlobalIndex start = offset + position * GlobalIndex{sizeof part[0]};
        if (read_at(file, place.text(), part.data(), part.size_bytes(), start) < part.size_bytes())
            throw input_error("{}: cannot be read: the file ends before the values do", place.text());
    };
    std::vector<std::vector<std::int32_t>> narrow(threads);
    cpu::run_tasks(
        threads, static_cast<int>(divide_up(std::ssize(values), piece)), [&](int task, int thread) {
            const GlobalIndex done = task * piece;
            const std::span<T> wide = values.subspan(done, std::min(piece, std::ssize(values) - done));
            if (!is_narrow) return fill(wide, first + done);
            narrow[thread].resize(wide.size());
            fill(std::span(narrow[thread]), first + done);
            std::ranges::copy(narrow[thread], wide.begin());
        });
}

template std::optional<PlainArray> PlainArray::of<double>(const Object&);
template std::optional<PlainArray> PlainArray::of<GlobalIndex>(const Object&);
template void PlainArray::read(GlobalIndex, std::span<double>, int) const;
template void PlainArray::read(GlobalIndex, std::span<GlobalIndex>, int) const;

}  // namespace krylith::io::hdf5
