#include "drivers/cli/matrix_facts.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "solver/matrix/structure.hpp"
#include "solver/memory_budget.hpp"

namespace krylith::cli {
namespace {

struct Entry {
    GlobalIndex row, column;
    Complex value;
};

struct Nonzeros {
    GlobalIndex count = 0;
    Range range;
};

Nonzeros nonzeros_of(const Communicator& comm, std::span<const double> values) {
    GlobalIndex count = 0;
    double least = std::numeric_limits<double>::max(), most = 0;
    for (const double value : values) {
        if (value == 0) continue;
        ++count;
        least = std::min(least, std::abs(value));
        most = std::max(most, std::abs(value));
    }
    count = comm.sum(count);
    if (count == 0) return {};
    return {count, {comm.min(least), comm.max(most)}};
}

void raise_to(double& maximum, Complex value) { maximum = std::max(maximum, modulus(value)); }

// Sends each entry to the rank that `owner` gives for its column; one for which it gives -1 stays out.
template <class Owner>
std::vector<Entry> send_to_columns(const Communicator& comm, const RowBlock& A, Owner owner) {
    std::vector<std::int64_t> counts(comm.size()), next(comm.size());
    for (const GlobalIndex column : A.column)
        if (const int rank = owner(column); rank >= 0) ++counts[rank];
    std::exclusive_scan(counts.begin(), counts.end(), next.begin(), std::int64_t{0});
    std::vector<Entry> entries(next.back() + counts.back());
    for (Index i = 0; i < A.rows() && !entries.empty(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (const int rank = owner(A.column[p]); rank >= 0)
                entries[next[rank]++] = {A.partition.first() + i, A.column[p], A.at(p)};
    return comm.exchange<Entry>(entries, counts).values;
}

// One for each column that has entries: a wide matrix may have far more columns than that.
std::vector<double> rectangular_column_maxima(const Communicator& comm, const RowBlock& A) {
    std::vector<Entry> entries =
        send_to_columns(comm, A, [&](GlobalIndex column) { return static_cast<int>(column % comm.size()); });
    std::ranges::sort(entries, {}, &Entry::column);
    std::vector<double> maxima;
    for (std::size_t e = 0; e < entries.size(); ++e) {
        if (e == 0 || entries[e].column != entries[e - 1].column) maxima.push_back(0);
        raise_to(maxima.back(), entries[e].value);
    }
    return maxima;
}

// `guests` are the other ranks' entries in this rank's columns.
std::vector<double> square_column_maxima(const RowBlock& A, std::span<const Entry> guests) {
    std::vector<double> maxima(A.rows());
    const GlobalIndex first = A.partition.first();
    for (Index p = 0; p < A.entries(); ++p)
        if (A.partition.owns(A.column[p])) raise_to(maxima[A.column[p] - first], A.at(p));
    for (const Entry& guest : guests) raise_to(maxima[guest.column - first], guest.value);
    return maxima;
}

struct MirrorCounts {
    GlobalIndex stored = 0, mirrored = 0, nonzero = 0, equal = 0, nonzero_diagonals = 0;

    // For an entry in one of this rank's columns, whose mirror image would be in one of its rows.
    void count(const RowBlock& A, const Entry& entry) {
        const int is_nonzero = entry.value != 0 ? 1 : 0;
        if (entry.row == entry.column) {
            nonzero_diagonals += is_nonzero;
            return;
        }
        ++stored;
        nonzero += is_nonzero;
        const GlobalIndex row = entry.column - A.partition.first();
        const auto end = A.column.begin() + A.row_start[row + 1];
        const auto mirror = std::lower_bound(A.column.begin() + A.row_start[row], end, entry.row);
        if (mirror == end || *mirror != entry.row) return;
        ++mirrored;
        if (A.at(static_cast<Index>(mirror - A.column.begin())) == entry.value) equal += is_nonzero;
    }

    void add(const MirrorCounts& other) {
        stored += other.stored;
        mirrored += other.mirrored;
        nonzero += other.nonzero;
        equal += other.equal;
        nonzero_diagonals += other.nonzero_diagonals;
    }
};

MirrorCounts count_mirrors(const Communicator& comm, const RowBlock& A, std::span<const Entry> guests,
                           int threads) {
    MirrorCounts of_rank, all;
#pragma omp parallel num_threads(threads)
    {
        MirrorCounts of_thread;
#pragma omp for nowait
        for (Index i = 0; i < A.rows(); ++i)
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                if (A.partition.owns(A.column[p]))
                    of_thread.count(A, {A.partition.first() + i, A.column[p], A.at(p)});
#pragma omp for nowait
        for (const Entry& guest : guests) of_thread.count(A, guest);
#pragma omp critical
        of_rank.add(of_thread);
    }
    for (const MirrorCounts& counts : comm.all_gather(of_rank)) all.add(counts);
    return all;
}

double share(GlobalIndex part, GlobalIndex whole) {
    return whole == 0 ? 1 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

MatrixFacts examine(const Communicator& comm, const RowBlock& A, int threads) {
    MatrixFacts facts{A.partition.total(), A.columns, comm.sum<GlobalIndex>(A.entries())};
    facts.is_complex = A.is_complex;
    std::vector<double> moduli(A.is_complex ? A.entries() : 0);
    for (Index p = 0; p < std::ssize(moduli); ++p) moduli[p] = modulus(A.at(p));
    const Nonzeros values = nonzeros_of(comm, A.is_complex ? moduli : A.value);
    facts.stored_zeros = facts.entries - values.count;
    facts.magnitudes = values.range;

    std::vector<double> maxima(A.rows());
    Index shortest = std::numeric_limits<Index>::max(), longest = 0;
    for (Index i = 0; i < A.rows(); ++i) {
        shortest = std::min(shortest, A.row_start[i + 1] - A.row_start[i]);
        longest = std::max(longest, A.row_start[i + 1] - A.row_start[i]);
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) raise_to(maxima[i], A.at(p));
    }
    facts.longest_row = comm.max(longest);
    facts.shortest_row = std::min(comm.min(shortest), facts.longest_row);
    const Nonzeros rows = nonzeros_of(comm, maxima);
    facts.empty_rows = facts.rows - rows.count;
    facts.row_maxima = rows.range;

    if (facts.rows == facts.columns && facts.rows > 0) {
        const std::vector<Entry> guests = send_to_columns(comm, A, [&](GlobalIndex column) {
            return A.partition.owns(column) ? -1 : A.partition.owner(column);
        });
        maxima = square_column_maxima(A, guests);
        const MirrorCounts mirrors = count_mirrors(comm, A, guests, threads);
        facts.square = {
            share(mirrors.mirrored, mirrors.stored), share(mirrors.equal, mirrors.nonzero),
            facts.rows - mirrors.nonzero_diagonals, detect_block_size(comm, A),
            bytes_for_solve(true, facts.rows * A.parts(), facts.entries * A.parts() * A.parts(), {})};
    } else {
        maxima = rectangular_column_maxima(comm, A);
    }
    const Nonzeros columns = nonzeros_of(comm, maxima);
    facts.empty_columns = facts.columns - columns.count;
    facts.column_maxima = columns.range;
    return facts;
}

}  // namespace krylith::cli
