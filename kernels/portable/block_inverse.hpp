#pragma once

#include <limits>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/team.hpp"

// The inverse of one diagonal block, by one thread or by a team. Both do the same arithmetic on each entry.
namespace krylith::block_inverse {

// A diagonal entry, given the sum of the sizes of its row's entries outside its block.
template <class T>
KRYLITH_PORTABLE T damped(T diagonal, T outside, Damping damping) {
    if (damping == Damping::none) return diagonal;
    const T own = std::abs(diagonal);
    return own + (outside > own ? (5 * outside - 3 * own) / 8 : outside / 4);
}

// Who works on a block. Of a team, each warp takes rows and its lanes take their columns.
template <bool is_team>
struct Crew {
    static constexpr int lanes = is_team ? team::lanes : 1;

    KRYLITH_PORTABLE static int lane() { return is_team ? team::lane() : 0; }
    KRYLITH_PORTABLE static int warp() { return is_team ? team::warp() : 0; }
    KRYLITH_PORTABLE static int warps() { return is_team ? team::warps() : 1; }
    KRYLITH_PORTABLE static int rank() { return is_team ? team::rank() : 0; }
    KRYLITH_PORTABLE static int size() { return is_team ? team::size() : 1; }
    KRYLITH_PORTABLE static void sync() {
        if (is_team) team::sync();
    }
    KRYLITH_PORTABLE static void sync_warp() {
        if (is_team) team::sync_warp();
    }
    KRYLITH_PORTABLE static double sum_in_warp(double x) { return is_team ? team::sum_in_warp(x) : x; }
    KRYLITH_PORTABLE static int least_in_warp(int x) { return is_team ? -team::max_in_warp(-x) : x; }

    template <class T>
    KRYLITH_PORTABLE static T largest_in_warp(Largest<T> largest) {
        for (int apart = lanes / 2; apart > 0; apart /= 2)
            largest.add(static_cast<T>(team::from_lane(largest.value, lane() ^ apart)));
        return largest.value;
    }
    // Also waits for all.
    KRYLITH_PORTABLE static bool all(bool holds) { return is_team ? team::all(holds) : holds; }
};

// A block by rows, each contiguous. Every member is called by the whole crew, and returns the same to all.
template <class T, bool is_team, int loads_at_once>
struct Block {
    using We = Crew<is_team>;

    T* values;
    std::size_t stride;
    Index begin, size;

    KRYLITH_PORTABLE T* row(Index r) const { return values + r * stride; }

    // A row is left to the warp that loaded it, so the others need not be waited for.
    KRYLITH_PORTABLE void load(CsrView<T> A, Damping damping) const {
        for (Index r = We::warp(); r < size; r += We::warps()) {
            T* a = row(r);
            for (Index c = We::lane(); c < size; c += We::lanes) a[c] = 0;
            We::sync_warp();
            T outside = 0;
            const Index first = A.row_start[begin + r], count = A.row_start[begin + r + 1] - first;
            for (Index p = We::lane(); p < count; p += We::lanes) {
                const Index c = A.column[first + p] - begin;
                const T value = A.value[first + p];
                if (c >= 0 && c < size)
                    a[c] = value;
                else
                    outside += std::abs(value);
            }
            outside = static_cast<T>(We::sum_in_warp(outside));
            We::sync_warp();
            if (We::lane() == 0) a[r] = damped(a[r], outside, damping);
            We::sync_warp();
        }
    }

    // To a largest entry of 1. False if a row is zero.
    KRYLITH_PORTABLE bool scale_rows(T* row_largest) const {
        bool has_entries = true;
        for (Index r = We::warp(); r < size; r += We::warps()) {
            T* a = row(r);
            Largest<T> own;
            for (Index c = We::lane(); c < size; c += We::lanes) own.add(std::abs(a[c]));
            const T largest = We::largest_in_warp(own);
            has_entries &= largest != 0;
            if (largest == 0) continue;
            for (Index c = We::lane(); c < size; c += We::lanes) a[c] /= largest;
            if (We::lane() == 0) row_largest[r] = largest;
        }
        return We::all(has_entries);
    }

    // The first row from k on with the largest entry in column k. Each warp finds it for itself.
    KRYLITH_PORTABLE Index best_row(Index k) const {
        Index best = k;
        T most = 0;
        for (Index r = k + We::lane(); r < size; r += We::lanes) {
            const T candidate = std::abs(row(r)[k]);
            best = candidate > most ? r : best;
            most = candidate > most ? candidate : most;
        }
        return We::least_in_warp(most == We::largest_in_warp(Largest<T>{most}) ? best : size);
    }

    KRYLITH_PORTABLE void eliminate_column(Index k) const {
        const T* above = row(k);
        for (Index r = We::warp(); r < size; r += We::warps()) {
            if (r == k) continue;
            T* a = row(r);
            const T factor = a[k];
            We::sync_warp();
            if constexpr (We::lanes == 1) {
                for (Index c = 0; c < size; ++c) a[c] -= factor * above[c];
            } else {
                team::stream<loads_at_once>(
                    We::lane(), size, We::lanes, [&](Index c) { return a[c] - factor * above[c]; },
                    [&](Index c, T value) { a[c] = value; });
            }
            if (We::lane() == k % We::lanes) a[k] = 0 - factor * above[k];
        }
    }

    // Gauss-Jordan with row exchanges, on scaled rows. False if singular.
    KRYLITH_PORTABLE bool invert(T* row_largest, Index* pivot_row) const {
        if (!scale_rows(row_largest)) return false;
        for (Index k = 0; k < size; ++k) {
            const Index best = best_row(k);
            T *from = row(best), *to = row(k);
            const T pivot = from[k];
            We::sync();
            if (std::abs(pivot) <= size * std::numeric_limits<T>::epsilon()) return false;
            if (We::rank() == 0) pivot_row[k] = best;
            if (We::rank() == k % We::size()) from[k] = 1;
            for (Index c = We::rank(); c < size; c += We::size()) {
                const T scaled = from[c] / pivot;
                from[c] = to[c];
                to[c] = scaled;
            }
            We::sync();
            eliminate_column(k);
            We::sync();
        }
        bool finite = true;
        for (Index r = We::rank(); r < size; r += We::size()) {
            T* a = row(r);
            for (Index k = size - 1; k >= 0; --k) exchange(a[k], a[pivot_row[k]]);
            for (Index c = 0; c < size; ++c) finite &= std::isfinite(a[c] /= row_largest[c]);
        }
        return We::all(finite);
    }

    KRYLITH_PORTABLE void invert_diagonal() const {
        We::sync();
        for (Index r = We::rank(); r < size; r += We::size()) {
            T* a = row(r);
            const T inverse = 1 / a[r];
            for (Index c = 0; c < size; ++c) a[c] = 0;
            a[r] = std::isfinite(inverse) ? inverse : 1;
        }
        We::sync();
    }

    // `columns` may be where the block lies.
    KRYLITH_PORTABLE void store_by_columns(T* columns, std::size_t apart) const {
        for (Index c = We::warp(); c < size; c += We::warps()) {
            T* column = columns + c * apart;
            if (columns == values)
                for (Index r = We::lane(); r < c; r += We::lanes) exchange(column[r], row(r)[c]);
            else
                for (Index r = We::lane(); r < size; r += We::lanes) column[r] = row(r)[c];
        }
    }

    KRYLITH_PORTABLE static void exchange(T& a, T& b) {
        const T moved = a;
        a = b;
        b = moved;
    }
};

template <class T>
struct Inversion {
    CsrView<T> A;
    BlockRows blocks;
    Damping damping;
    T *inverse, *row_largest;
    Index* pivot_row;

    // Works on block k in `room`, whose rows are `stride` apart. False if it is singular.
    template <bool is_team, int loads_at_once = 1>
    KRYLITH_PORTABLE bool in(T* room, std::size_t stride, Index k) const {
        const Index begin = blocks.begin(k);
        const Block<T, is_team, loads_at_once> block{room, stride, begin, blocks.end(k) - begin};
        block.load(A, damping);
        const bool is_regular = block.invert(row_largest + begin, pivot_row + begin);
        if (!is_regular) {
            block.load(A, damping);
            block.invert_diagonal();
        }
        block.store_by_columns(inverse + blocks.origin(k), blocks.column_stride(k));
        return is_regular;
    }
    // By a team, for a block too large for shared memory.
    KRYLITH_PORTABLE bool in_place(Index k) const {
        return in<true, 4>(inverse + blocks.origin(k), blocks.column_stride(k), k);
    }
    KRYLITH_PORTABLE GlobalIndex first_row(Index k) const { return blocks.first_row + blocks.begin(k); }
};

}  // namespace krylith::block_inverse
