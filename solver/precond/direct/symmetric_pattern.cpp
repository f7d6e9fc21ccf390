#include "solver/precond/direct/symmetric_pattern.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

namespace krylith {
namespace {

using Position = std::pair<Index, Index>;

// The entries (i, j) in a range of j for which A has no (j, i), by rising i.
std::deque<Position> find_unmirrored(const HostMatrix& A, Index first, Index last, const JobPool& pool) {
    const Index* const column = A.column.data();
    const Index* const start = A.row_start.data();
    std::vector<Position> unread(last - first);  // what is left of each row j
    for (Index j = first; j < last; ++j) unread[j - first] = {start[j], start[j + 1]};
    std::deque<Position> found;
    for (Index i = 0; i < A.rows(); ++i) {
        const Index *entry = column + start[i], *const end = column + start[i + 1];
        if (entry == end || *entry >= last || end[-1] < first) continue;
        pool.checkpoint(static_cast<double>(end - entry));
        if (*entry < first) entry = std::lower_bound(entry, end, first);
        for (; entry != end && *entry < last; ++entry) {
            auto [at, row_end] = unread[*entry - first];
            while (at < row_end && column[at] < i) ++at;
            if (at < row_end && column[at] == i)
                ++at;
            else
                found.emplace_back(i, *entry);
            unread[*entry - first].first = at;
        }
    }
    return found;
}

}  // namespace

SymmetricPattern::SymmetricPattern(const HostMatrix& A, JobPool& pool)
    : A_(A), start_(A.rows() + std::size_t{2}) {
    const int parts = pool.parts_for(A.entries());
    const auto cut = [&](std::int64_t part) { return static_cast<Index>(A.rows() * part / parts); };
    std::vector<std::deque<Position>> found(parts);
    pool.share(parts, [&](int part) {
        found[part] = find_unmirrored(A, cut(part), cut(part + 1), pool);
        for (const auto& [i, j] : found[part]) ++start_[j + 2];
    });
    std::partial_sum(start_.begin(), start_.end(), start_.begin());
    mirrored_.resize(start_.back());
    pool.share(parts, [&](int part) {
        for (const auto& [i, j] : std::exchange(found[part], {})) mirrored_[start_[j + 1]++] = i;
    });
}

}  // namespace krylith
