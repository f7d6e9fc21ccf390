#pragma once

#include <vector>

#include "kernels/complex.hpp"
#include "kernels/csr.hpp"

namespace krylith {

// A whole square matrix on one host, with sorted rows: what the serial steps of a set-up work on.
struct HostMatrix {
    std::vector<Index> row_start{0};
    std::vector<Index> column;
    std::vector<double> value;
    std::vector<Complex> complex_value;  // of a complex one, whose `value` holds the moduli

    Index rows() const { return static_cast<Index>(row_start.size()) - 1; }
    Index entries() const { return row_start.back(); }
};

// A view of such a matrix, on any device. Only exact factors look past a complex one's moduli.
struct WholeView : CsrView<double> {
    WholeView(CsrView<double> A = {}, const Complex* entries_if_complex = nullptr)
        : CsrView(A), complex_value(entries_if_complex) {}

    template <class T>
    const T* values() const {
        if constexpr (parts_of<T> == 2)
            return complex_value;
        else
            return value;
    }

    const Complex* complex_value;
};

inline WholeView view_of(const HostMatrix& A) {
    return {{A.rows(), A.entries(), A.row_start.data(), A.column.data(), A.value.data()},
            A.complex_value.empty() ? nullptr : A.complex_value.data()};
}

}  // namespace krylith
