#include "io/assembly.hpp"

#include <cmath>
#include <iterator>
#include <new>
#include <numeric>
#include <utility>

#include <sys/mman.h>

#include "solver/errors.hpp"

namespace krylith::io {
namespace {

constexpr std::size_t page_bytes = 4096, huge_page_bytes = std::size_t{2} << 20;

// Page faults would otherwise cost as much as parsing. Only advice, so a refusal does no harm.
void prefer_huge_pages(void* data, std::size_t bytes) {
    if (bytes >= huge_page_bytes && std::align(page_bytes, page_bytes, data, bytes) != nullptr)
        madvise(data, bytes, MADV_HUGEPAGE);
}

bool all_owned(const Partition& partition, const EntryChunk& chunk) {
    return partition.owns(chunk.first_row()) && partition.owns(chunk.last_row());
}

// Sends each value to the owner of its row, keeping their order.
template <class T>
Parcels<T> send_to_owners(const Communicator& comm, const Partition& partition, std::span<const T> values) {
    Parcels<T> parcels{std::vector<T>(values.size()), std::vector<std::int64_t>(comm.size())};
    std::vector<int> owner(values.size());
    for (std::size_t k = 0; k < values.size(); ++k)
        ++parcels.counts[owner[k] = partition.owner(values[k].row)];
    std::vector<std::int64_t> next(comm.size());
    std::exclusive_scan(parcels.counts.begin(), parcels.counts.end(), next.begin(), std::int64_t{0});
    for (std::size_t k = 0; k < values.size(); ++k) parcels.values[next[owner[k]]++] = values[k];
    return comm.exchange(parcels);
}

// Counts each row's entries on the rank that an even split gives it to, one chunk a round.
Partition balanced_partition(const Communicator& comm, const Entries& entries, GlobalIndex rows) {
    struct Run {
        std::uint32_t row, length;
    };
    const Partition even = Partition::even(comm, rows);
    std::vector<GlobalIndex> row_start(even.count() + 1);
    const auto length_of = [&](GlobalIndex row) -> GlobalIndex& { return row_start[row - even.first() + 1]; };
    std::vector<Run> runs;
    for (auto chunk = entries.chunks.begin(), end = entries.chunks.end(); comm.any(chunk != end);) {
        for (; chunk != end && all_owned(even, *chunk); ++chunk)
            for (const Entry& entry : chunk->entries()) ++length_of(entry.row);
        runs.clear();
        if (chunk != end)
            for (const Entry& entry : (chunk++)->entries()) {
                if (runs.empty() || runs.back().row != entry.row) runs.push_back({entry.row, 0});
                ++runs.back().length;
            }
        for (const Run& run : send_to_owners<Run>(comm, even, runs).values) length_of(run.row) += run.length;
    }
    std::partial_sum(row_start.begin(), row_start.end(), row_start.begin());
    return Partition::by_entries<GlobalIndex>(comm, even, row_start);
}

// The entries of this rank's rows, lower ranks' first. Each round sends one chunk and frees it.
Entries collect_own(const Communicator& comm, Entries entries, const Partition& partition) {
    std::vector<Entries> from(comm.size());
    for (auto chunk = entries.chunks.begin(), end = entries.chunks.end(); comm.any(chunk != end);) {
        for (; chunk != end && all_owned(partition, *chunk); ++chunk)
            from[comm.rank()].chunks.push_back(std::move(*chunk));
        const EntryChunk sent = chunk != end ? std::move(*chunk++) : EntryChunk(1);
        const Parcels<Entry> received = send_to_owners(comm, partition, sent.entries());
        auto entry = received.values.begin();
        for (int rank = 0; rank < comm.size(); ++rank)
            for (const auto last = entry + received.counts[rank]; entry != last; ++entry)
                from[rank].add(entry->row, entry->column, entry->value);
    }
    Entries own;
    for (Entries& part : from) own.append(std::move(part));
    return own;
}

// Calls visit(local row, entry) for every entry, in order within a row. Each thread takes a range of rows.
template <class Visit>
void for_each_entry(const Entries& entries, const Partition& partition, int threads, Visit visit) {
    const GlobalIndex origin = partition.first(), rows = partition.count();
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; ++thread) {
        const GlobalIndex first = origin + rows * thread / threads,
                          end = origin + rows * (thread + 1) / threads;
        for (const EntryChunk& chunk : entries.chunks) {
            if (chunk.last_row() < first || chunk.first_row() >= end) continue;
            for (const Entry& entry : chunk.entries())
                if (first <= entry.row && entry.row < end) visit(entry.row - origin, entry);
        }
    }
}

// A counting sort by row.
void fill_rows(const Communicator& comm, RowBlock& A, const Entries& entries, int threads) {
    GlobalIndex count = 0;
    for (const EntryChunk& chunk : entries.chunks) count += std::ssize(chunk.entries());
    require_fits_one_rank(count, comm.sum(count), "entries");

    A.row_start.assign(A.rows() + 1, 0);
    Index* const next = A.row_start.data() + 1;
    for_each_entry(entries, A.partition, threads, [=](GlobalIndex i, const Entry&) { ++next[i]; });
    std::exclusive_scan(next, next + A.rows(), next, 0);

    A.column.reserve(count);
    A.value.reserve(count);
    prefer_huge_pages(A.column.data(), count * sizeof(GlobalIndex));
    prefer_huge_pages(A.value.data(), count * sizeof(double));
#pragma omp parallel sections num_threads(threads)
    {
        A.column.resize(count);
#pragma omp section
        A.value.resize(count);
    }
    for_each_entry(entries, A.partition, threads,
                   [=, column = A.column.data(), value = A.value.data()](GlobalIndex i, const Entry& entry) {
                       const Index p = next[i]++;
                       column[p] = entry.column;
                       value[p] = entry.value;
                   });
}

// Sorts short rows in place, by insertion, which keeps repeats in order. True if no work is left: every
// row ascends strictly and every value is finite.
bool sort_short_rows(RowBlock& A, int threads) {
    constexpr Index short_row = 64;
    bool done = true;
#pragma omp parallel for num_threads(threads) reduction(&& : done)
    for (Index i = 0; i < A.rows(); ++i) {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        for (Index p = begin; p < end; ++p) {
            if (!std::isfinite(A.value[p])) done = false;
            for (Index q = p; q > begin && A.column[q - 1] >= A.column[q]; --q) {
                if (A.column[q - 1] == A.column[q] || end - begin > short_row) {
                    done = false;
                    break;
                }
                std::swap(A.column[q - 1], A.column[q]);
                std::swap(A.value[q - 1], A.value[q]);
            }
        }
    }
    return done;
}

void require_finite(const RowBlock& A, const std::string& name) {
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (!std::isfinite(A.value[p]))
                throw input_error(
                    "{}: the entries at row {}, column {} (counting from 1) come to {}; values must be "
                    "finite",
                    name, A.partition.first() + i + 1, A.column[p] + 1, A.value[p]);
}

}  // namespace

void require_numberable(const std::string& place, GlobalIndex rows, GlobalIndex columns) {
    if (std::max(rows, columns) > largest_dimension)
        throw input_error(
            "{}: {} by {} is over the limit of {} rows or columns; store so large a matrix as CSR in HDF5",
            place, rows, columns, largest_dimension);
}

void require_plausible_shape(const std::string& place, GlobalIndex rows, GlobalIndex columns,
                             GlobalIndex entries) {
    constexpr GlobalIndex always_allowed = 10'000'000, per_entry = 100;
    const GlobalIndex excess = std::max({rows, columns, always_allowed}) - always_allowed;
    if (divide_up(excess, per_entry) > entries)
        throw input_error(
            "{}: {} by {} is too large for {} entries; the limit is {} rows or columns, plus {} for each "
            "entry. "
            "Check the size",
            place, rows, columns, entries, always_allowed, per_entry);
}

EntryChunk::EntryChunk(std::size_t capacity) : entries_(nullptr, Unmap{capacity}) {
    const std::size_t bytes = capacity * sizeof(Entry);
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    prefer_huge_pages(pages, bytes);
    entries_.reset(static_cast<Entry*>(pages));
}

void EntryChunk::Unmap::operator()(Entry* entries) const { munmap(entries, capacity * sizeof(Entry)); }

// Chunks start at one page and double every fourth time, so that short lists waste little.
void Entries::grow() {
    const std::size_t bytes = page_bytes << std::min<std::size_t>(chunks.size() / 4, 9);
    static_assert(page_bytes << 9 == huge_page_bytes);
    chunks.emplace_back(bytes / sizeof(Entry));
}

void Entries::append(Entries later) {
    std::move(later.chunks.begin(), later.chunks.end(), std::back_inserter(chunks));
}

RowBlock assemble(const Communicator& comm, Entries entries, GlobalIndex rows, GlobalIndex columns,
                  const std::string& name, int threads) {
    return comm.collectively([&] {
        require_numberable(name, rows, columns);
        RowBlock A{comm.size() > 1 ? balanced_partition(comm, entries, rows) : Partition::even(comm, rows),
                   columns};
        if (comm.size() > 1) entries = collect_own(comm, std::move(entries), A.partition);
        fill_rows(comm, A, entries, threads);
        entries.chunks.clear();
        if (!sort_short_rows(A, threads)) {
            sort_and_sum(A);
            require_finite(A, name);
        }
        // Differs only if summing repeats has upset the balance.
        const Partition balanced = Partition::by_entries<Index>(comm, A.partition, A.row_start);
        return repartition(comm, std::move(A), balanced);
    });
}

}  // namespace krylith::io
