#pragma once

#include <vector>

#include "kernels/csr.hpp"

namespace krylith {

// A whole square matrix on one host, with sorted rows: what the serial steps of a set-up work on.
struct HostMatrix {
    std::vector<Index> row_start{0};
    std::vector<Index> column;
    std::vector<double> value;

    Index rows() const { return static_cast<Index>(row_start.size()) - 1; }
    Index entries() const { return row_start.back(); }
};

inline CsrView<double> view_of(const HostMatrix& A) {
    return {A.rows(), A.entries(), A.row_start.data(), A.column.data(), A.value.data()};
}

}  // namespace krylith
