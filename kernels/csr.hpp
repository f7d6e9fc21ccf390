#pragma once

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith {

template <class Value, class Column = Index>
struct CsrView {
    Index rows = 0;
    Index entries = 0;
    const Index* row_start = nullptr;
    const Column* column = nullptr;
    const Value* value = nullptr;

    double bytes() const {
        return 1.0 * (sizeof(Value) + sizeof(Column)) * entries + 1.0 * sizeof(Index) * rows;
    }
};

// A sparse matrix on a device.
template <class Value, class Column = Index>
struct Csr {
    Array<Index> row_start;
    Array<Column> column;
    Array<Value> value;

    Index rows() const { return static_cast<Index>(row_start.size()) - 1; }
    Index entries() const { return static_cast<Index>(column.size()); }
    CsrView<Value, Column> view() const {
        return {rows(), entries(), row_start.data(), column.data(), value.data()};
    }
};

// The global number of each local column.
struct SplitNumbers {
    GlobalIndex first = 0;
    const GlobalIndex* halo = nullptr;
    Index owned = 0;

    KRYLITH_PORTABLE GlobalIndex operator[](Index j) const { return j < owned ? first + j : halo[j - owned]; }
};

// A vector whose first values are this rank's own, and whose others came from other ranks.
template <class T>
struct SplitVector {
    const T* owned = nullptr;
    const T* halo = nullptr;
    Index owned_count = 0;

    KRYLITH_PORTABLE T operator[](Index i) const {
        return i < owned_count ? owned[i] : halo[i - owned_count];
    }
};

}  // namespace krylith
