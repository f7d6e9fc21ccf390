#include "kernels/portable/block_diagonal.hpp"

#include <vector>

#include "kernels/portable/block_inverse.hpp"
#include "kernels/portable/row_sums.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

using block_inverse::damped;
using block_inverse::Inversion;

// A team for each block: in its shared memory, for blocks of up to `most` rows, or in place if that is 0.
// An odd stride spreads a column over the banks.
template <class T, int most, int threads>
struct InvertInTeam
    : team::Kernel<std::array<T, std::size_t{most | 1} * (most | 1)>, threads, 1024 / threads> {
    Inversion<T> inversion;
    bool* is_regular;

    template <class Room>
    KRYLITH_PORTABLE void operator()(team::Share share, Room& room) const {
        bool regular = false;
        if constexpr (most == 0)
            regular = inversion.in_place(share.item);
        else
            regular = inversion.template in<true, (most + 31) / 32>(room.data(), most | 1, share.item);
        if (team::rank() == 0) is_regular[share.item] = regular;
    }
};

// A thread for each small block, in its own part of the team's shared memory.
template <class T>
struct InvertInThread : team::Kernel<std::array<T, (32 << 10) / sizeof(T)>, 256, 2> {
    Inversion<T> inversion;
    bool* is_regular;

    static constexpr int room_for(int size) { return (size * size) | 1; }

    template <class Room>
    KRYLITH_PORTABLE void operator()(team::Share share, Room& room) const {
        const Index k = share.item * team::size() + team::rank(), size = inversion.blocks.size;
        if (k < inversion.blocks.count())
            is_regular[k] =
                inversion.template in<false>(room.data() + team::rank() * room_for(size), size, k);
    }
};

template <class T>
Occurrences invert_in_teams(const Device& device, const Inversion<T>& inversion) {
    const Index count = inversion.blocks.count(), size = inversion.blocks.size;
    Array<bool> outcomes(device, count);
    bool* is_regular = outcomes.data();
    using Small = InvertInThread<T>;
    if (size < least_large_block) {
        const int fit = sizeof(typename Small::Shared) / sizeof(T) / Small::room_for(size);
        const int threads = std::min(fit / 32 * 32, Small::most_threads);
        team::run(device, {divide_up(count, threads), 1, threads}, Small{{}, inversion, is_regular});
    } else if (size <= 32) {
        team::run(device, {count, 1, 64}, InvertInTeam<T, 32, 64>{{}, inversion, is_regular});
    } else if (size <= 64) {
        team::run(device, {count, 1, 256}, InvertInTeam<T, 64, 256>{{}, inversion, is_regular});
    } else if (size <= 109 && team::most_shared_bytes(device) >= 96 << 10) {
        team::run(device, {count, 1, 512}, InvertInTeam<T, 109, 512>{{}, inversion, is_regular});
    } else {
        team::run(device, {count, 1, 1024}, InvertInTeam<T, 0, 1024>{{}, inversion, is_regular});
    }
    return reduce<Occurrences>(device, count, [=] KRYLITH_PORTABLE(Index k, Occurrences & singular) {
        if (!is_regular[k]) singular.note(inversion.first_row(k));
    });
}

template <class T>
[[gnu::flatten]] KRYLITH_VECTORISED static bool invert_vectorised(const Inversion<T>& inversion, T* room,
                                                                  Index k) {
    return inversion.template in<false>(room, inversion.blocks.size, k);
}

Index blocks_before(BlockRows blocks, Index row) {
    return BlockRows{blocks.first_row, row, blocks.size}.count();
}

// Each thread takes the blocks that begin in its part of the rows, and works on a copy that stays in its
// cache.
template <class T>
Occurrences invert_in_caches(const Device& device, const Inversion<T>& inversion) {
    const BlockRows blocks = inversion.blocks;
    const std::size_t room = std::size_t(blocks.size) * (std::min(blocks.size, blocks.rows) + 1);
    std::vector<Occurrences> singular(cpu::parts_for(device, blocks.rows));
    Array<T> rooms(device, room * singular.size());
    cpu::in_parts(device, blocks.rows, [&](int part, Index begin, Index end) {
        for (Index k = blocks_before(blocks, begin), last = blocks_before(blocks, end); k < last; ++k)
            if (!invert_vectorised(inversion, rooms.data() + part * room, k))
                singular[part].note(inversion.first_row(k));
    });
    Occurrences all;
    for (const Occurrences& part : singular) all.merge(part);
    return all;
}

// y += a x
template <class T>
KRYLITH_VECTORISED static void add_block_product(Index size, const T* __restrict a, const T* __restrict x,
                                                 T* __restrict y) {
    for (Index c = 0; c < size; ++c, a += size)
        for (Index r = 0; r < size; ++r) y[r] += a[r] * x[c];
}

template <class T>
void multiply_large_blocks_on_cpu(const Device& device, BlockRows blocks, const T* inverse,
                                  MultiVector<const T> x, MultiVector<T> y, MultiVector<const T> add) {
    cpu::in_parts(device, blocks.rows, [&](int, Index first, Index end) {
        for (Index k = blocks_before(blocks, first), last = blocks_before(blocks, end); k < last; ++k) {
            const Index begin = blocks.begin(k), size = blocks.end(k) - begin;
            for (int v = 0; v < x.count(); ++v) {
                T* sums = y.data(v) + begin;
                for (Index r = 0; r < size; ++r) sums[r] = v < add.count() ? add.data(v)[begin + r] : 0;
                add_block_product(size, inverse + blocks.origin(k), x.data(v) + begin, sums);
            }
        }
    });
}

template <class T>
struct MultiplyBlockRow {
    BlockRows blocks;
    const T *inverse, *x, *add;
    T* y;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        T sum = add ? add[i] : 0;
        const T* row = inverse + blocks.origin(block) + (i - begin);
        const std::size_t stride = blocks.column_stride(block);
        for (Index c = 0; c < size; ++c) sum += row[c * stride] * x[begin + c];
        y[i] = sum;
    }
};

template <class T>
struct MultiplyBlockRowOfAll {
    BlockRows blocks;
    const T* inverse;
    MultiVector<const T> x, add;
    MultiVector<T> y;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        T sum[most_vectors] = {};  // NOLINT(*-avoid-c-arrays)
        for_each_vector(add.count(), [&](int k) { sum[k] = add.data(k)[i]; });
        const T* row = inverse + blocks.origin(block) + (i - begin);
        const std::size_t stride = blocks.column_stride(block);
        for (Index c = 0; c < size; ++c) {
            const T entry = row[c * stride];
            for_each_vector(x.count(), [&](int k) { sum[k] += entry * x.data(k)[begin + c]; });
        }
        for_each_vector(x.count(), [&](int k) { y.data(k)[i] = sum[k]; });
    }
};

template <class T>
struct TransposeBlockRow {
    BlockRows blocks;
    const T* from;
    T* to;

    KRYLITH_PORTABLE void operator()(Index i) const {
        const Index block = (i + blocks.offset) / blocks.size;
        const Index begin = blocks.begin(block), size = blocks.end(block) - begin;
        for (Index c = 0; c < size; ++c)
            to[blocks.position(i, c)] = from[blocks.position(begin + c, i - begin)];
    }
};

template <class T>
struct InvertDiagonal {
    struct Row {
        T own = 0, outside = 0;

        KRYLITH_PORTABLE void merge(const Row& next) {
            own += next.own;
            outside += next.outside;
        }
    };
    using Total = Occurrences;

    GlobalIndex first_row;
    Damping damping;
    T* inverse;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<T> A, Index begin, Index end) const {
        Row row;
        for (Index p = begin; p < end; ++p) {
            if (A.column[p] == i)
                row.own = A.value[p];
            else
                row.outside += std::abs(A.value[p]);
        }
        return row;
    }
    KRYLITH_PORTABLE void finish(Index i, Row row, Occurrences& singular) const {
        const T inverted = 1 / damped(row.own, row.outside, damping);
        inverse[i] = std::isfinite(inverted) ? inverted : 1;
        if (!std::isfinite(inverted)) singular.note(first_row + i);
    }
};

struct SpreadRow {
    CsrView<double> A;
    int size;
    double* blocks;

    KRYLITH_PORTABLE void operator()(Index i) const {
        double* row = blocks + std::size_t(i) * size;
        const Index first = i - i % size, begin = A.row_start[i], end = A.row_start[i + 1];
        for (Index j = 0; j < size && end - begin < size; ++j) row[j] = 0;
        for (Index p = begin; p < end; ++p) row[A.column[p] - first] = A.value[p];
    }
};

}  // namespace

bool has_only_blocks(const Device& device, CsrView<double> A, int size) {
    // Entries are in global order, and a halo's columns are numbered after the rank's own.
    return A.rows % size == 0 &&
           !reduce<Occurrences>(device, A.rows, [=] KRYLITH_PORTABLE(Index i, Occurrences & coupled) {
               const Index begin = A.row_start[i], end = A.row_start[i + 1];
               if (begin < end &&
                   (A.column[begin] / size != i / size || A.column[end - 1] / size != i / size))
                   coupled.note(i);
           });
}

void spread_blocks(const Device& device, CsrView<double> A, int size, double* blocks) {
    for_each(device, A.rows, SpreadRow{A, size, blocks});
}

template <class T>
Occurrences invert_diagonal_blocks(const Device& device, CsrView<T> A, BlockRows blocks, Damping damping,
                                   std::span<T> inverse) {
    if (blocks.size == 1)
        return sum_rows(device, A, InvertDiagonal<T>{blocks.first_row, damping, inverse.data()});
    Array<T> row_largest(device, A.rows);
    Array<Index> pivot_rows(device, A.rows);
    const Inversion<T> inversion{A, blocks, damping, inverse.data(), row_largest.data(), pivot_rows.data()};
    if (blocks.rows == 0) return {};
    if (blocks.offset != 0 || blocks.rows % blocks.size != 0)
        set_zero(device, inverse);  // short blocks leave gaps
    return device.is_gpu() ? invert_in_teams(device, inversion) : invert_in_caches(device, inversion);
}

template <class T>
void multiply_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse, std::span<const T> x,
                     std::span<T> y, const T* add) {
    if (blocks.size == 1 && add == nullptr) return weigh(device, inverse, x, y);
    count_work(device, sizeof(T) * (blocks.size + (add ? 3.0 : 2.0)) * blocks.rows,
               2.0 * blocks.size * blocks.rows);
    if (!device.is_gpu() && blocks.size >= least_large_block)
        return multiply_large_blocks_on_cpu<T>(
            device, blocks, inverse.data(), x, y,
            add ? MultiVector<const T>(std::span(add, y.size())) : MultiVector<const T>());
    for_each(device, blocks.rows, MultiplyBlockRow<T>{blocks, inverse.data(), x.data(), add, y.data()});
}

template <class T>
void multiply_blocks_all(const Device& device, BlockRows blocks, std::span<const T> inverse,
                         MultiVector<const T> x, MultiVector<T> y, MultiVector<const T> add) {
    if (x.count() == 1) return multiply_blocks(device, blocks, inverse, x[0], y[0], add.data(0));
    if (blocks.size == 1 && add.count() == 0) return weigh_all(device, inverse, x, y);
    if (!device.is_gpu() && blocks.size >= least_large_block)
        return multiply_large_blocks_on_cpu(device, blocks, inverse.data(), x, y, add);
    for_each(device, blocks.rows, MultiplyBlockRowOfAll<T>{blocks, inverse.data(), x, add, y});
}

template <class T>
Array<T> transposed_blocks(const Device& device, BlockRows blocks, std::span<const T> inverse) {
    Array<T> result = zeros<T>(device, inverse.size());
    for_each(device, blocks.rows, TransposeBlockRow<T>{blocks, inverse.data(), result.data()});
    return result;
}

template void multiply_blocks_all(const Device&, BlockRows, std::span<const float>, MultiVector<const float>,
                                  MultiVector<float>, MultiVector<const float>);
template Array<float> transposed_blocks(const Device&, BlockRows, std::span<const float>);
template void multiply_blocks_all(const Device&, BlockRows, std::span<const double>,
                                  MultiVector<const double>, MultiVector<double>, MultiVector<const double>);
template Array<double> transposed_blocks(const Device&, BlockRows, std::span<const double>);
template Occurrences invert_diagonal_blocks(const Device&, CsrView<float>, BlockRows, Damping,
                                            std::span<float>);
template void multiply_blocks(const Device&, BlockRows, std::span<const float>, std::span<const float>,
                              std::span<float>, const float*);
template Occurrences invert_diagonal_blocks(const Device&, CsrView<double>, BlockRows, Damping,
                                            std::span<double>);
template void multiply_blocks(const Device&, BlockRows, std::span<const double>, std::span<const double>,
                              std::span<double>, const double*);

}  // namespace krylith
