#include "solver/precond/direct/symmetric_pattern.hpp"

#include <algorithm>
#include <numeric>

#include "solver/precond/direct/job_pool.hpp"

namespace krylith {
namespace {

// Visits each entry (i, j) for which A has no (j, i). A thread takes a range of j, and meets each i in turn.
template <class Visit>
void for_each_unmirrored(const HostMatrix& A, int threads, const Visit& visit) {
    share_range(A.rows(), threads, [&](Index first, Index last, const JobPool& pool) {
        const Index* const column = A.column.data();
        const Index* const start = A.row_start.data();
        std::vector<Index> cursor(start + first, start + last);
        for (Index i = 0; i < A.rows(); ++i) {
            const Index *entry = column + start[i], *const end = column + start[i + 1];
            if (entry == end || *entry >= last || end[-1] < first) continue;
            pool.checkpoint(static_cast<double>(end - entry));
            if (*entry < first) entry = std::lower_bound(entry, end, first);
            for (; entry != end && *entry < last; ++entry) {
                const Index j = *entry, row_end = start[j + 1];
                Index at = cursor[j - first];
                while (at < row_end && column[at] < i) ++at;
                if (at < row_end && column[at] == i)
                    ++at;
                else
                    visit(i, j);
                cursor[j - first] = at;
            }
        }
    });
}

}  // namespace

SymmetricPattern::SymmetricPattern(const HostMatrix& A, int threads) : A_(A), start_(A.rows() + 1) {
    threads = threads_for_pass(A.entries(), threads);
    for_each_unmirrored(A, threads, [&](Index, Index j) { ++start_[j + 1]; });
    std::partial_sum(start_.begin(), start_.end(), start_.begin());
    if (start_.back() == 0) return;
    mirrored_.resize(start_.back());
    std::vector<Index> next = start_;
    for_each_unmirrored(A, threads, [&](Index i, Index j) { mirrored_[next[j]++] = i; });
}

}  // namespace krylith
