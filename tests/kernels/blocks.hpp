#pragma once

#include <cmath>
#include <vector>

#include "kernels/multivector.hpp"
#include "tests/kernels/values.hpp"

namespace krylith::test {

// Random vectors on a device, with values that depend on the seed and on `first` plus the row.
template <class T>
class RandomBlock {
public:
    RandomBlock(const Device& device, Index rows, int count, int seed, GlobalIndex first = 0)
        : device_(device) {
        for (int k = 0; k < count; ++k) {
            std::vector<T> values(rows);
            for (Index i = 0; i < rows; ++i)
                values[i] = static_cast<T>(random_number(most_vectors * seed + k, first + i));
            arrays_.push_back(to_device(device, values));
        }
    }

    MultiVector<T> all() {
        MultiVector<T> view;
        for (Array<T>& array : arrays_) view.push_back(array);
        return view;
    }
    std::span<T> operator[](int k) { return arrays_[k]; }
    std::vector<T> host(int k) const { return to_host(device_, arrays_[k]); }
    bool operator==(const RandomBlock& other) const {
        for (int k = 0; k < std::ssize(arrays_); ++k)
            if (host(k) != other.host(k)) return false;
        return true;
    }

private:
    Device device_;
    std::vector<Array<T>> arrays_;
};

}  // namespace krylith::test
