#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// From (row, column, value) entries, held by any rank in any order, to rows.
namespace krylith::io {

// The most rows or columns that Entries can number.
constexpr GlobalIndex largest_dimension = std::numeric_limits<std::uint32_t>::max();
// Refuses a larger shape. `place` starts the message.
void require_numberable(const std::string& place, GlobalIndex rows, GlobalIndex columns);

// Refuses a shape far larger than its entries could fill, before memory is spent on it.
// `place` starts the message.
void require_plausible_shape(const std::string& place, GlobalIndex rows, GlobalIndex columns,
                             GlobalIndex entries);

// Unless it is general, a file stores one of each two entries that mirror each other.
enum class Symmetry { general, symmetric, skew, hermitian };

struct Entry {
    std::uint32_t row, column;
    double value;
};

// Consecutive entries in pages of their own, which go back to the system the moment they are freed.
class EntryChunk {
public:
    explicit EntryChunk(std::size_t capacity);

    bool full() const { return size_ == entries_.get_deleter().capacity; }
    void add(Entry entry) {
        entries_.get()[size_++] = entry;
        first_row_ = std::min(first_row_, entry.row);
        last_row_ = std::max(last_row_, entry.row);
    }
    std::span<const Entry> entries() const { return {entries_.get(), size_}; }
    GlobalIndex first_row() const { return first_row_; }
    GlobalIndex last_row() const { return last_row_; }

private:
    struct Unmap {
        std::size_t capacity;
        void operator()(Entry* entries) const;
    };
    std::unique_ptr<Entry, Unmap> entries_;
    std::size_t size_ = 0;
    std::uint32_t first_row_ = largest_dimension, last_row_ = 0;
};

// Entries in the order that they were added, at 16 bytes each.
struct Entries {
    std::vector<EntryChunk> chunks;
    // Then the parts are entries of their own, in the columns that spread_parts gives.
    bool is_complex = false;

    // Indices count from 0. The caller has checked them against the shape.
    void add(GlobalIndex row, GlobalIndex column, double value) {
        if (chunks.empty() || chunks.back().full()) grow();
        chunks.back().add({static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(column), value});
    }
    void add_mirrored(GlobalIndex i, GlobalIndex j, double value, Symmetry symmetry) {
        add(i, j, value);
        if (symmetry != Symmetry::general && i != j) add(j, i, symmetry == Symmetry::skew ? -value : value);
    }
    // For entries of either kind; real ones take the real part.
    void add_value(GlobalIndex i, GlobalIndex j, Complex value, Symmetry symmetry = Symmetry::general) {
        if (!is_complex) return add_mirrored(i, j, value.re, symmetry);
        const bool is_mirrored = symmetry != Symmetry::general && i != j;
        add(i, 2 * j, value.re);
        if (is_mirrored) add(j, 2 * i, symmetry == Symmetry::skew ? -value.re : value.re);
        add(i, 2 * j + 1, value.im);
        if (is_mirrored) add(j, 2 * i + 1, symmetry == Symmetry::symmetric ? value.im : -value.im);
    }
    void append(Entries later);
    GlobalIndex count() const;

private:
    void grow();
};

// Refuses a square matrix whose file stores a nonzero and its mirror image too, which mirroring would double.
// The entries are as add_mirrored() has left them for a symmetric or skew matrix. Collective.
void require_one_of_each_pair(const Communicator& comm, const Entries& entries, GlobalIndex rows,
                              const std::string& name);

// Rows split by entry count and sorted by column. Repeats are summed in the order of adding, lower ranks
// first, so ranks that hold consecutive parts of a file get the same bits however many they are. A value
// or sum that is not finite is an error that starts with `name`. Collective.
RowBlock assemble(const Communicator& comm, Entries entries, GlobalIndex rows, GlobalIndex columns,
                  const std::string& name, int threads = 1);

// The same for rows that a file has given whole. Collective.
RowBlock put_in_order(const Communicator& comm, RowBlock A, const std::string& name, int threads = 1);

}  // namespace krylith::io
