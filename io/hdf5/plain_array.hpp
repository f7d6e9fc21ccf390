#pragma once

#include <optional>
#include <span>

#include "io/hdf5/object.hpp"

namespace krylith::io::hdf5 {

// A contiguous dataset in this machine's own doubles or signed integers. The HDF5 library reads with one
// thread, so such a dataset is read straight from the file, by several.
struct PlainArray {
    Place place;
    GlobalIndex offset = 0;  // in the file
    bool is_narrow = false;  // its integers have 32 bits

    // Nothing if the values need more than widening to be Ts, which are doubles or GlobalIndexes.
    template <class T>
    static std::optional<PlainArray> of(const Object& dataset);

    template <class T>
    void read(GlobalIndex first, std::span<T> values, int threads) const;
};

}  // namespace krylith::io::hdf5
