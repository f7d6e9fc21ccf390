#include "io/assembly.hpp"

#include <bit>
#include <cmath>
#include <iterator>
#include <new>
#include <numeric>
#include <utility>

#include <sys/mman.h>

#include "kernels/huge_pages.hpp"
#include "kernels/portable/survey.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"

namespace krylith::io {
namespace {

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
        const EntryChunk sent = chunk != end ? std::move(*chunk++) : EntryChunk(0);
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

// Visits the nonzeros off the diagonal that the file stores. Each is followed by its mirror image.
template <class Visit>
void for_each_stored(const Entries& entries, Visit visit) {
    bool is_mirror_image = false;
    for (const EntryChunk& chunk : entries.chunks)
        for (Entry entry : chunk.entries()) {
            if (entries.is_complex) entry.column /= 2;
            if (entry.row == entry.column || entry.value == 0) continue;
            if (!is_mirror_image) visit(entry);
            is_mirror_image = !is_mirror_image;
        }
}

// Equal runs of this rank's rows, each with about as many entries as the threads' caches hold.
class Slabs {
public:
    Slabs(const Partition& partition, GlobalIndex entries, int threads)
        : origin_(partition.first()), rows_(partition.count()) {
        constexpr GlobalIndex entries_per_thread = 1 << 18, most_slabs = 1024;
        const GlobalIndex wanted =
            std::clamp<GlobalIndex>(entries / entries_per_thread / threads, 1, most_slabs);
        shift_ = std::bit_width(static_cast<std::uint64_t>(rows_ / wanted));
    }

    int count() const { return of(origin_ + rows_) + 1; }
    int of(GlobalIndex row) const { return static_cast<int>((row - origin_) >> shift_); }
    Index first(int slab) const { return static_cast<Index>(std::min(GlobalIndex{slab} << shift_, rows_)); }

private:
    GlobalIndex origin_, rows_;
    int shift_;
};

// True if filling slab after slab would read each entry many times.
bool is_scattered(const Entries& entries, const Slabs& slabs) {
    GlobalIndex reads = 0;
    for (const EntryChunk& chunk : entries.chunks)
        reads += std::ssize(chunk.entries()) * (slabs.of(chunk.last_row()) - slabs.of(chunk.first_row()) + 1);
    return reads > 3 * entries.count();
}

// Moves the entries into chunks of one slab each, keeping their order within a row.
Entries group_by_slab(Entries entries, const Slabs& slabs, int threads) {
    const auto chunks_of = [&](int thread) {
        const auto begin = entries.chunks.begin(), end = entries.chunks.end();
        return std::span(begin + (end - begin) * thread / threads,
                         begin + (end - begin) * (thread + 1) / threads);
    };
    std::vector<std::vector<std::size_t>> counts(threads, std::vector<std::size_t>(slabs.count()));
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; ++thread)
        for (const EntryChunk& chunk : chunks_of(thread))
            for (const Entry& entry : chunk.entries()) ++counts[thread][slabs.of(entry.row)];

    Entries grouped;
    for (const auto& counts_of_thread : counts)
        for (const std::size_t count : counts_of_thread) grouped.chunks.emplace_back(count);
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; ++thread) {
        const auto mine = grouped.chunks.begin() + std::ptrdiff_t{thread} * slabs.count();
        for (EntryChunk& chunk : chunks_of(thread)) {
            const EntryChunk consumed = std::move(chunk);
            for (const Entry& entry : consumed.entries()) mine[slabs.of(entry.row)].add(entry);
        }
    }
    return grouped;
}

// Calls visit(local row, entry) for the entries of the local rows [first, end), in order within a row.
template <class Visit>
void for_each_entry(const Entries& entries, GlobalIndex origin, Index first, Index end, int threads,
                    Visit visit) {
#pragma omp parallel for num_threads(threads) firstprivate(visit)
    for (int thread = 0; thread < threads; ++thread) {
        const GlobalIndex low = origin + first + GlobalIndex{end - first} * thread / threads;
        const GlobalIndex high = origin + first + GlobalIndex{end - first} * (thread + 1) / threads;
        for (const EntryChunk& chunk : entries.chunks) {
            if (chunk.last_row() < low || chunk.first_row() >= high) continue;
            for (const Entry& entry : chunk.entries())
                if (low <= entry.row && entry.row < high) visit(entry.row - origin, entry);
        }
    }
}

// Appends the rows [first, end) to A, by a counting sort.
void append_rows(RowBlock& A, const Entries& entries, Index first, Index end, int threads) {
    Index* const next = A.row_start.data() + 1;
    for_each_entry(entries, A.partition.first(), first, end, threads,
                   [=](GlobalIndex i, const Entry&) { ++next[i]; });
    Index count = A.row_start[first];
    for (Index i = first; i < end; ++i) next[i] = std::exchange(count, count + next[i]);
#pragma omp parallel sections num_threads(threads)
    {
        A.column.resize(count);
#pragma omp section
        A.value.resize(count);
    }
    for_each_entry(entries, A.partition.first(), first, end, threads,
                   [=, column = A.column.data(), value = A.value.data()](GlobalIndex i, const Entry& entry) {
                       const Index p = next[i]++;
                       column[p] = entry.column;
                       value[p] = entry.value;
                   });
}

// Sorts short rows in place, by insertion, which keeps repeats in order. True if no work is left: every
// row ascends strictly and every value is finite.
bool sort_short_rows(RowBlock& A, Index first, Index last, int threads) {
    constexpr Index short_row = 64;
    bool done = true;
#pragma omp parallel for num_threads(threads) reduction(&& : done)
    for (Index i = first; i < last; ++i) {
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

// Works slab by slab, in cache, and A grows into the pages that spent chunks give back.
// Returns what sort_short_rows does.
bool fill_rows(RowBlock& A, Entries entries, int threads) {
    const GlobalIndex count = entries.count();
    const Slabs slabs(A.partition, count, threads);
    if (is_scattered(entries, slabs)) entries = group_by_slab(std::move(entries), slabs, threads);

    A.row_start.assign(A.rows() + 1, 0);
    A.column.reserve(count);
    A.value.reserve(count);
    prefer_huge_pages(A.column.data(), count * sizeof(GlobalIndex));
    prefer_huge_pages(A.value.data(), count * sizeof(double));
    bool done = true;
    for (int slab = 0; slab < slabs.count(); ++slab) {
        const Index first = slabs.first(slab), end = slabs.first(slab + 1);
        append_rows(A, entries, first, end, threads);
        if (!sort_short_rows(A, first, end, threads)) done = false;
        std::erase_if(entries.chunks,
                      [&](const EntryChunk& chunk) { return chunk.last_row() < A.partition.first() + end; });
    }
    return done;
}

void require_finite(const RowBlock& A, const std::string& name) {
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (!std::isfinite(A.at(p).re) || !std::isfinite(A.at(p).im))
                throw input_error(
                    "{}: the entries at row {}, column {} (counting from 1) come to {}; values must be "
                    "finite",
                    name, A.partition.first() + i + 1, A.column[p] + 1, value_text(A.at(p), A.is_complex));
}

// Moves rows only if summing repeats has upset the balance.
RowBlock rebalanced(const Communicator& comm, RowBlock A) {
    const Partition balanced = Partition::by_entries<Index>(comm, A.partition, A.row_start);
    return repartition(comm, std::move(A), balanced);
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
    if (capacity == 0) return;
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

GlobalIndex Entries::count() const {
    GlobalIndex total = 0;
    for (const EntryChunk& chunk : chunks) total += std::ssize(chunk.entries());
    return total;
}

void Entries::append(Entries later) {
    is_complex = later.is_complex;
    std::move(later.chunks.begin(), later.chunks.end(), std::back_inserter(chunks));
}

void require_one_of_each_pair(const Communicator& comm, const Entries& entries, GlobalIndex rows,
                              const std::string& name) {
    bool above = false, below = false;
    for_each_stored(entries, [&](const Entry& entry) { (entry.row < entry.column ? above : below) = true; });
    if (!comm.any(above) || !comm.any(below)) return;

    // Folded into the lower triangle, the two of a pair meet on one rank. The value tells which was which.
    Entries folded;
    for_each_stored(entries, [&](const Entry& entry) {
        folded.add(std::max(entry.row, entry.column), std::min(entry.row, entry.column),
                   entry.row < entry.column ? 1 : 0);
    });
    if (comm.size() > 1) folded = collect_own(comm, std::move(folded), Partition::even(comm, rows));
    std::vector<Entry> own;
    own.reserve(folded.count());
    for (; !folded.chunks.empty(); folded.chunks.pop_back())
        std::ranges::copy(folded.chunks.back().entries(), std::back_inserter(own));
    const auto place = [](const Entry& entry) { return std::pair(entry.row, entry.column); };
    std::ranges::sort(own, {}, place);
    const auto pair = std::ranges::adjacent_find(
        own, [&](const Entry& a, const Entry& b) { return place(a) == place(b) && a.value != b.value; });
    if (pair != own.end())
        throw input_error(
            "{0}: the banner says that one triangle is stored, but both triangles are: row {1}, column {2} "
            "and row {2}, column {1} (counting from 1) would be added together; make the banner's last word "
            "general, or keep one triangle",
            name, pair->row + 1, pair->column + 1);
}

RowBlock assemble(const Communicator& comm, Entries entries, GlobalIndex rows, GlobalIndex columns,
                  const std::string& name, int threads) {
    return comm.collectively([&] {
        const bool is_complex = entries.is_complex;
        if (is_complex) columns *= 2;
        require_numberable(name, rows, columns);
        RowBlock A{comm.size() > 1 ? balanced_partition(comm, entries, rows) : Partition::even(comm, rows),
                   columns};
        if (comm.size() > 1) entries = collect_own(comm, std::move(entries), A.partition);
        require_fits_one_rank(entries.count(), comm.sum(entries.count()), "entries");
        const bool is_done = fill_rows(A, std::move(entries), threads);
        if (!is_done) sort_and_sum(A);
        if (is_complex) join_parts(A);
        if (!is_done) {
            require_finite(A, name);
            A.column.shrink_to_fit();
            A.value.shrink_to_fit();
        }
        return rebalanced(comm, std::move(A));
    });
}

RowBlock put_in_order(const Communicator& comm, RowBlock A, const std::string& name, int threads) {
    // Most files need neither step, which all threads can tell sooner than one can take it.
    const CsrView<double, GlobalIndex> rows{A.rows(), A.entries(), A.row_start.data(), A.column.data(),
                                            A.value.data()};
    const MatrixSurvey survey =
        A.is_complex ? MatrixSurvey{} : survey_matrix(Device::cpu(threads), rows, 0, A.columns);
    if (A.is_complex || survey.unsorted || survey.non_finite) {
        sort_and_sum(A);
        require_finite(A, name);
    }
    return rebalanced(comm, std::move(A));
}

}  // namespace krylith::io
