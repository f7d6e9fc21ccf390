#include "solver/precond/direct/block_order.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <numeric>
#include <set>
#include <utility>

#include <amd.h>
#include <btf.h>

#include "solver/precond/direct/job_pool.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr Index least_part_rows = 1024, least_bordered_rows = 20'000;

struct BlockPattern {
    std::vector<Index> row_start{0}, column;
    bool operator==(const BlockPattern&) const = default;
};

struct OrderedPattern {
    BlockPattern pattern;
    std::vector<Index> order;
    double entries = 0, flops = 0;
};

void order_by_degree(OrderedPattern& block) {
    const auto n = static_cast<Index>(block.pattern.row_start.size()) - 1;
    std::array<double, AMD_INFO> info{};
    block.order.resize(n);
    if (amd_order(n, block.pattern.row_start.data(), block.pattern.column.data(), block.order.data(), nullptr,
                  info.data()) < AMD_OK)
        throw std::bad_alloc();
    block.entries = 2 * info[AMD_LNZ] + n;
    block.flops = 2 * info[AMD_NMULTSUBS_LU] + info[AMD_NDIV];
}

// A plant repeats its units, a pack its cells, and a horizon its steps, so most patterns have been seen.
class KnownOrders {
public:
    std::shared_ptr<const OrderedPattern> of(const BlockPattern& pattern) {
        const std::pair size(pattern.row_start.size(), pattern.column.size());
        std::unique_lock lock(mutex_);
        std::shared_ptr<const OrderedPattern> known = latest_[size];
        lock.unlock();
        if (known && known->pattern == pattern) return known;
        const auto found = std::make_shared<OrderedPattern>(OrderedPattern{pattern});
        run_library_call(static_cast<double>(size.second), [found] { order_by_degree(*found); });
        lock.lock();
        return latest_[size] = found;
    }

private:
    std::mutex mutex_;
    std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<const OrderedPattern>> latest_;
};

class BlockOrdering {
public:
    BlockOrdering(CsrView<double> A, std::vector<Index> row_of_column, int threads)
        : A_(A), row_of_column_(std::move(row_of_column)), pool_(threads) {}

    BlockOrder find() {
        find_blocks();
        place_columns(0, A_.rows);
        bool may_extend = false;
        for (std::size_t block = 0; block + 1 < found_.block_start.size(); ++block) {
            const Index begin = found_.block_start[block], end = found_.block_start[block + 1];
            const bool is_cut = end - begin >= least_bordered_rows && cut_into_pieces(begin, end);
            if (!is_cut && !may_extend) found_.parts.push_back({begin});
            if (!is_cut) found_.parts.back().end = end;
            may_extend = !is_cut && end - found_.parts.back().begin < least_part_rows;
        }
        order_parts();
        found_.rows.resize(A_.rows);
        for (Index k = 0; k < A_.rows; ++k) found_.rows[k] = row_of_column_[found_.columns[k]];
        return std::move(found_);
    }

private:
    // Calls visit(place) for the nonzeros of the row at place k that lie in [begin, end).
    template <class Visit>
    void for_neighbours(Index k, Index begin, Index end, const Visit& visit) const {
        const Index i = row_of_column_[found_.columns[k]], last = A_.row_start[i + 1];
        for (Index p = A_.row_start[i]; p < last; ++p)
            if (const Index j = place_[A_.column[p]];
                j >= begin && j < end && (!found_.has_zeros || A_.value[p] != 0))
                visit(j);
    }

    void place_columns(Index begin, Index end) {
        place_.resize(A_.rows);
        for (Index k = begin; k < end; ++k) place_[found_.columns[k]] = k;
    }

    // BTF reads rows as columns, so its upper block triangular form of A^T is a lower one of A. It keeps the
    // order of the columns within a block.
    void find_blocks() {
        std::atomic<bool> has_zeros = false;
        pool_.share_range(A_.entries, pool_.threads(), [&](Index first, Index last) {
            if (std::find(A_.value + first, A_.value + last, 0) != A_.value + last) has_zeros = true;
        });
        found_.has_zeros = has_zeros;
        BlockPattern nonzeros;
        nonzeros.column.reserve(found_.has_zeros ? A_.entries : 0);
        for (Index i = 0; found_.has_zeros && i < A_.rows; ++i) {
            for (Index p = A_.row_start[i]; p < A_.row_start[i + 1]; ++p)
                if (A_.value[p] != 0) nonzeros.column.push_back(A_.column[p]);
            nonzeros.row_start.push_back(static_cast<Index>(nonzeros.column.size()));
        }
        found_.rows = row_of_column_;
        found_.columns.resize(A_.rows);
        found_.block_start.resize(A_.rows + std::size_t{1});
        const auto work =
            std::make_unique_for_overwrite<Index[]>(std::size_t{4} * A_.rows);  // NOLINT(*-c-arrays)
        const Index blocks = btf_strongcomp(
            A_.rows, found_.has_zeros ? nonzeros.row_start.data() : const_cast<Index*>(A_.row_start),
            found_.has_zeros ? nonzeros.column.data() : const_cast<Index*>(A_.column), found_.rows.data(),
            found_.columns.data(), found_.block_start.data(), work.get());
        found_.block_start.resize(blocks + std::size_t{1});
        found_.block_start.shrink_to_fit();
        interruption_point(A_.entries);
    }

    // For each place in a block, the first and the last that its row reaches over a short distance. Returns
    // the entries that reach further, unless they are many.
    using Reach = std::pair<Index, Index>;
    std::vector<Reach> measure_reach(Index begin, Index end, std::vector<Reach>& near) {
        const Index distance = (end - begin) / 32;
        const std::size_t too_many = std::size_t{2} * (end - begin);
        std::vector<Reach> far;
        std::mutex mutex;
        pool_.share_range(end - begin, pool_.threads(), [&](Index first, Index last) {
            std::vector<Reach> own;
            for (Index k = begin + first; k < begin + last && own.size() < too_many; ++k) {
                Index low = k, high = k;
                for_neighbours(k, begin, end, [&](Index j) {
                    if (std::abs(j - k) > distance)
                        own.emplace_back(k - begin, j - begin);
                    else
                        low = std::min(low, j), high = std::max(high, j);
                });
                near[k - begin] = {low - begin, high - begin};
            }
            const std::lock_guard lock(mutex);
            far.insert(far.end(), own.begin(), own.end());
        });
        if (far.size() >= too_many) far.clear();
        return far;
    }

    // Looks for units that are numbered one after another, and joined only by a few unknowns that reach far,
    // as cells are by their voltages. Those go last, as a border.
    bool cut_into_pieces(Index begin, Index end) {
        const Index n = end - begin;
        std::vector<Reach> near(n);
        const std::vector<Reach> far = measure_reach(begin, end, near);
        if (far.empty()) return false;
        std::vector<Index> degree(n);
        std::vector<std::uint8_t> in_border(n);
        for (const auto& [i, j] : far) ++degree[i], ++degree[j];
        for (const auto& [i, j] : far)
            in_border[std::pair(degree[i], i) > std::pair(degree[j], j) ? i : j] = 1;
        const auto border = end - static_cast<Index>(std::count(in_border.begin(), in_border.end(), 1));
        if (1.0 * (end - border) * (end - border) > n / 4.0) return false;

        // A cut lies before a place if nothing earlier reaches it, and nothing from it on reaches back.
        for (Index k = n - 1, lowest = n; k >= 0; --k)
            near[k].first = lowest = in_border[k] ? lowest : std::min(lowest, near[k].first);
        std::vector<RowPart> pieces{{begin, border, border, end}};
        std::vector<Index> inner, outer;
        inner.reserve(n);
        for (Index k = 0, highest = -1; k < n; ++k) {
            const Index place = begin + static_cast<Index>(inner.size());
            (in_border[k] ? outer : inner).push_back(found_.columns[begin + k]);
            if (in_border[k]) continue;
            if (highest < k && near[k].first == k && place - pieces.back().begin >= least_part_rows) {
                pieces.back().end = place;
                pieces.push_back({place, border, border, end});
            }
            highest = std::max(highest, near[k].second);
        }
        if (pieces.size() < 4) return false;
        // A piece is ordered with no regard to the border, so each unknown there that it meets may fill it.
        std::vector<Index> piece_of(n);
        for (Index k = 0, place = begin, piece = 0; k < n; ++k)
            piece_of[k] = piece += !in_border[k] && place++ == pieces[piece].end ? 1 : 0;
        std::vector<std::set<Index>> met(pieces.size());
        std::mutex mutex;
        pool_.share_range(n, pool_.threads(), [&](Index first, Index last) {
            std::vector<std::set<Index>> own(pieces.size());
            for (Index i = first; i < last; ++i)
                for_neighbours(begin + i, begin, end, [&](Index place) {
                    if (const Index j = place - begin; in_border[i] != in_border[j])
                        own[piece_of[in_border[i] ? j : i]].insert(in_border[i] ? i : j);
                });
            const std::lock_guard lock(mutex);
            for (std::size_t piece = 0; piece < own.size(); ++piece) met[piece].merge(own[piece]);
        });
        if (std::ranges::any_of(met, [](const std::set<Index>& unknowns) { return unknowns.size() > 8; }))
            return false;
        std::ranges::copy(outer, std::ranges::copy(inner, found_.columns.begin() + begin).out);
        place_columns(begin, end);
        found_.parts.insert(found_.parts.end(), pieces.begin(), pieces.end());
        found_.parts.push_back({border, end, begin, border});
        found_.entries += static_cast<double>(far.size()) + 1.0 * (end - border) * (end - border);
        return true;
    }

    struct Counts {
        double entries = 0, flops = 0;
    };

    void order_range(Index begin, Index end, BlockPattern& pattern, Counts& counts) {
        const Index n = end - begin;
        if (n <= 3) {
            counts.entries += n * n;
            counts.flops += n * (n - 1) * (4 * n + 1) / 6.0;
            return;
        }
        pattern.row_start.resize(1);
        pattern.column.clear();
        for (Index k = begin; k < end; ++k) {
            for_neighbours(k, begin, end, [&](Index j) { pattern.column.push_back(j - begin); });
            pattern.row_start.push_back(static_cast<Index>(pattern.column.size()));
        }
        pattern.column.push_back(0);  // AMD takes no null array
        const std::shared_ptr<const OrderedPattern> ordered = known_.of(pattern);
        const std::vector<Index> old(found_.columns.begin() + begin, found_.columns.begin() + end);
        for (Index k = 0; k < n; ++k) found_.columns[begin + k] = old[ordered->order[k]];
        counts.entries += ordered->entries;
        counts.flops += ordered->flops;
    }

    void order_parts() {
        std::vector<Counts> counts(found_.parts.size());
        for (std::size_t k = 0; k < counts.size(); ++k) {
            const RowPart part = found_.parts[k];
            const auto order = [&, k, part] {
                BlockPattern pattern;
                auto next = std::ranges::upper_bound(found_.block_start, part.begin);
                for (Index begin = part.begin; begin < part.end; begin = *next++) {
                    order_range(begin, std::min(*next, part.end), pattern, counts[k]);
                    pool_.checkpoint(static_cast<double>(pattern.column.size()));
                }
            };
            // Only this thread can leave a long call to AMD when it is interrupted.
            if (1.0 * A_.entries / A_.rows * (part.end - part.begin) > 3e6)
                order();
            else
                pool_.add(part.end - part.begin, order);
        }
        pool_.run();
        for (const Counts& part : counts) found_.entries += part.entries, found_.flops += part.flops;
    }

    CsrView<double> A_;
    std::vector<Index> row_of_column_, place_;  // the second is of each column, before the blocks are ordered
    JobPool pool_;
    KnownOrders known_;
    BlockOrder found_;
};

}  // namespace

bool BlockOrder::join_pieces() {
    if (std::erase_if(parts, [](const RowPart& part) { return part.is_piece(); }) == 0) return false;
    for (RowPart& part : parts)
        if (part.is_border()) part = {part.shared_begin, part.end};
    return true;
}

BlockOrder order_in_blocks(CsrView<double> A, std::vector<Index> row_of_column, int threads) {
    return A.rows == 0 ? BlockOrder() : BlockOrdering(A, std::move(row_of_column), threads).find();
}

}  // namespace krylith
