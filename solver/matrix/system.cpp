#include "solver/matrix/system.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "solver/matrix/complex_rows.hpp"

namespace krylith {

void sort_and_sum(RowBlock& A) {
    if (A.is_complex) {
        spread_parts(A);
        sort_and_sum(A);
        return join_parts(A);
    }
    std::vector<std::pair<GlobalIndex, double>> row;
    Index kept = 0;
    for (Index i = 0, begin = 0; i < A.rows(); ++i) {
        const Index end = A.row_start[i + 1];
        const auto first = A.column.begin() + begin, last = A.column.begin() + end;
        if (kept == begin && std::adjacent_find(first, last, std::greater_equal{}) == last) {
            kept = begin = end;
            continue;
        }
        row.clear();
        for (; begin < end; ++begin) row.emplace_back(A.column[begin], A.value[begin]);
        const auto by_column = [](const auto& a, const auto& b) { return a.first < b.first; };
        if (!std::is_sorted(row.begin(), row.end(), by_column))
            std::stable_sort(row.begin(), row.end(), by_column);
        for (const auto& [column, value] : row) {
            if (kept > A.row_start[i] && A.column[kept - 1] == column) {
                A.value[kept - 1] += value;
            } else {
                A.column[kept] = column;
                A.value[kept++] = value;
            }
        }
        A.row_start[i + 1] = kept;
    }
    A.column.resize(kept);
    A.value.resize(kept);
}

std::vector<Index> lengths_of(std::span<const Index> row_start) {
    std::vector<Index> lengths(row_start.size() - 1);
    for (std::size_t i = 0; i < lengths.size(); ++i) lengths[i] = row_start[i + 1] - row_start[i];
    return lengths;
}

std::vector<Index> offsets_of(std::span<const Index> lengths, GlobalIndex all_entries) {
    require_fits_one_rank(std::accumulate(lengths.begin(), lengths.end(), GlobalIndex{0}), all_entries,
                          "entries");
    std::vector<Index> row_start(lengths.size() + 1);
    std::inclusive_scan(lengths.begin(), lengths.end(), row_start.begin() + 1);
    return row_start;
}

RowBlock repartition(const Communicator& comm, RowBlock A, const Partition& target) {
    if (A.partition == target) return A;
    const auto row_counts = A.partition.overlaps(target);
    std::vector<std::int64_t> entry_counts;
    Index row = 0;
    for (const std::int64_t count : row_counts) {
        entry_counts.push_back(A.row_start[row + count] - A.row_start[row]);
        row += static_cast<Index>(count);
    }
    const GlobalIndex all_entries = comm.sum<GlobalIndex>(A.entries());

    A.row_start = offsets_of(comm.exchange<Index>(lengths_of(A.row_start), row_counts).values, all_entries);
    A.column = comm.exchange<GlobalIndex>(A.column, entry_counts).values;
    for (std::int64_t& count : entry_counts) count *= A.parts();
    A.value = comm.exchange<double>(A.value, entry_counts).values;
    A.partition = target;
    return A;
}

Vectors repartition(const Communicator& comm, Vectors vectors, const Partition& target) {
    if (vectors.partition == target) return vectors;
    std::vector<std::int64_t> counts = vectors.partition.overlaps(target);
    for (std::int64_t& count : counts) count *= vectors.parts();
    Vectors moved{target, vectors.count, {}, vectors.is_complex};
    moved.values.resize(moved.length() * moved.count);
    for (int k = 0; k < vectors.count; ++k) {
        const auto received = comm.exchange<double>(vectors[k], counts).values;
        std::copy(received.begin(), received.end(), moved[k].begin());
    }
    return moved;
}

System repartition(const Communicator& comm, System system, const Partition& target) {
    system.A = repartition(comm, std::move(system.A), target);
    for (std::optional<Vectors>* vectors : {&system.b, &system.x0, &system.x})
        if (*vectors) *vectors = repartition(comm, std::move(**vectors), target);
    return system;
}

Partition all_on_root(const Communicator& comm, GlobalIndex rows) {
    std::vector<GlobalIndex> starts(comm.size() + 1, rows);
    starts[0] = 0;
    return {std::move(starts), comm.rank()};
}

}  // namespace krylith
