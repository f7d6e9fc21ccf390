#pragma once

#include <string>
#include <vector>

#include "kernels/complex.hpp"

namespace krylith::io {

// One array in NumPy's .npy format.
class NpyArray {
public:
    // `place` starts its messages.
    NpyArray(std::string bytes, std::string place);

    const std::string& place() const { return place_; }
    const std::vector<GlobalIndex>& shape() const { return shape_; }
    GlobalIndex count() const { return count_; }
    bool is_numeric() const { return std::string_view("biufc").find(kind_) != std::string_view::npos; }
    bool is_complex() const { return kind_ == 'c'; }
    // As numpy.savez stores one of SciPy's matrices.
    bool is_pickled_sparse() const {
        return kind_ == 'O' && bytes_.find("scipy.sparse") != std::string::npos;
    }

    // Value k in C's order.
    Complex number(GlobalIndex k) const;
    GlobalIndex index(GlobalIndex k) const;
    // Of a string of ASCII characters.
    std::string text() const;

private:
    void read_header(std::string_view header);
    std::uint64_t bits(std::size_t offset, int bytes) const;
    double part(std::size_t offset, int bytes) const;
    std::size_t offset_of(GlobalIndex k) const;

    std::string bytes_, place_;
    std::size_t first_ = 0;
    std::vector<GlobalIndex> shape_;
    GlobalIndex count_ = 1;
    char kind_ = 0;
    int width_ = 0;
    bool is_big_endian_ = false, is_fortran_order_ = false;
};

}  // namespace krylith::io
