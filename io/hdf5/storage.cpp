#include "io/hdf5/storage.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/hdf5/lzf.hpp"

namespace krylith::io::hdf5 {
namespace {

double value_bytes(const Object& dataset) {
    return static_cast<double>(H5Tget_size(dataset.place.own(H5Dget_type(dataset.id))));
}

double chunk_bytes(const Object& dataset, hid_t creation) {
    std::array<hsize_t, H5S_MAX_RANK> chunk{};
    const int axes = dataset.place.check(H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()));
    double bytes = value_bytes(dataset);
    for (int axis = 0; axis < axes; ++axis) bytes *= static_cast<double>(chunk[axis]);
    return bytes;
}

// Returns the most bytes that one stored byte can decode to, which is infinite if it is not known.
double require_filters(const Object& dataset, hid_t creation) {
    const Place& place = dataset.place;
    double ratio = 1;
    for (int i = 0; i < place.check(H5Pget_nfilters(creation)); ++i) {
        std::array<char, 64> name{};
        std::array<unsigned, 3> settings{};
        std::size_t setting_count = settings.size();
        const H5Z_filter_t filter = place.check(H5Pget_filter2(
            creation, i, nullptr, &setting_count, settings.data(), name.size() - 1, name.data(), nullptr));
        if (filter == lzf_filter) {
            // The decoder knows a chunk's size from this setting alone.
            if (settings[2] != chunk_bytes(dataset, creation) || std::isinf(ratio))
                throw input_error(
                    "{}: the LZF filter misstates the size of a chunk, or follows a filter such as "
                    "scale-offset; save it with gzip or with no compression",
                    place.text());
            offer_lzf_filter();
        }
        if (H5Zfilter_avail(filter) <= 0)
            throw input_error(
                "{}: compressed with the {} filter (number {}), which this HDF5 library lacks; save it with "
                "gzip or with no compression",
                place.text(), name.data(), filter);
        constexpr double gzip_best_ratio = 1032;
        if (filter != H5Z_FILTER_SHUFFLE && filter != H5Z_FILTER_FLETCHER32)
            ratio *= filter == lzf_filter           ? lzf_best_ratio
                     : filter == H5Z_FILTER_DEFLATE ? gzip_best_ratio
                                                    : HUGE_VAL;
    }
    return ratio;
}

// HDF5 makes up values for parts that were never written, so a small file can claim any size.
bool is_stored_in_full(const Object& dataset, hid_t creation, double best_ratio) {
    const Place& place = dataset.place;
    const std::vector<GlobalIndex> shape = dataset.shape();
    if (std::ranges::count(shape, 0) > 0) return true;
    hsize_t file_bytes = 0;
    place.check(H5Fget_filesize(place.own(H5Iget_file_id(dataset.id)), &file_bytes));
    const hsize_t stored_bytes = std::min(H5Dget_storage_size(dataset.id), file_bytes);
    if (stored_bytes == 0) return false;
    double claimed_bytes = value_bytes(dataset);
    for (const GlobalIndex length : shape) claimed_bytes *= static_cast<double>(length);
    if (claimed_bytes > static_cast<double>(stored_bytes) * best_ratio) return false;

    const bool chunked = H5Pget_layout(creation) == H5D_CHUNKED;
    std::vector<hsize_t> chunk(shape.size(), 1);
    hsize_t pieces = 0;
    if (chunked) {
        place.check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
        place.check(H5Dget_num_chunks(dataset.id, place.own(H5Dget_space(dataset.id)), &pieces));
    } else {
        pieces = stored_bytes / std::max<hsize_t>(1, H5Tget_size(place.own(H5Dget_type(dataset.id))));
    }
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        pieces /= divide_up<hsize_t>(shape[axis], std::max<hsize_t>(1, chunk[axis]));
    return pieces > 0;
}

}  // namespace

void require_stored(const Object& dataset) {
    const Place& place = dataset.place;
    const Handle creation = place.own(H5Dget_create_plist(dataset.id));
    const double best_ratio = require_filters(dataset, creation);
    if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) > 0)
        throw input_error("{}: the values lie in other files; save them as an ordinary dataset",
                          place.text());
    if (!is_stored_in_full(dataset, creation, best_ratio))
        throw input_error("{}: claims {} values, but they were not all written; write the file again",
                          place.text(), fmt::join(dataset.shape(), " by "));
}

}  // namespace krylith::io::hdf5
