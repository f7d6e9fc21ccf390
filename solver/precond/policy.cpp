#include "solver/precond/policy.hpp"

#include <algorithm>

namespace krylith {

std::vector<Choice> choices_for(const CheckedMatrix& A, const Diagonal& diagonal, const Options& options) {
    const bool strong = diagonal.is_strong(), can_gather = is_gatherable(A.matrix, options);
    // A strong diagonal is spared matching until something has failed.
    const bool matching_later = !strong || (!diagonal.is_best() && can_gather);
    // Matching and ilut's dropping both break the symmetry that CG needs. Only exact factors make up for it.
    const bool cg = options.method == Method::cg;
    const auto can_match = [&](Precond precond) {
        return cg ? precond == Precond::lu : relies_on_diagonal(precond);
    };
    std::vector<Choice> choices;
    const auto add = [&](Precond precond, bool matching, const char* reason) -> Choice& {
        Choice& added = choices.emplace_back();
        added.precond = precond;
        added.reason = reason;
        added.matching = matching && can_match(precond);
        added.restart = options.restart;
        added.fill = options.fill;
        return added;
    };

    // Single precision cannot tell a weak coupling from rounding where the coefficients jump by much.
    const bool single = options.precision == Precision::mixed ||
                        (options.precision == Precision::automatic && strong && diagonal.spread <= 1e4);
    const auto add_multigrid = [&](const char* reason) {
        Choice& choice = add(Precond::amg, !strong, reason);
        choice.single_precision = single;
        choice.patience = 300;
    };

    if (options.precond != Precond::automatic) {
        if (options.precond == Precond::amg && single) add_multigrid("it was asked for");
        add(options.precond, !strong, "it was asked for");
        if (strong && matching_later && !cg) add(options.precond, true, "it was asked for");
        return choices;
    }

    const bool may_coarsen = strong && !options.reproducible && A.matrix.rows().total() >= 5000;
    if (may_coarsen && diagonal.is_diffusive) add_multigrid("the matrix is large and looks like transport");

    // An exact LU is the surest choice, and the fastest while it costs no more than a few hundred
    // iterations. A weak diagonal makes iterating riskier, so it is worth more there. Larger matrices are
    // not even analysed, since that alone would take longer than iterating.
    const auto entries = static_cast<double>(A.matrix.total_entries());
    if (can_gather && entries <= (strong ? 3e5 : 3e6)) {
        Choice& cheap_lu = add(Precond::lu, matching_later, "its factors are cheap");
        cheap_lu.most_flops = std::max(1e8, (strong ? 3e3 : 3e4) * entries);
        cheap_lu.is_probe = true;
    }

    const auto add_costly_lu = [&](const char* reason) {
        if (can_gather && entries <= 5e7) add(Precond::lu, matching_later, reason).most_flops = 1e12;
    };
    if (options.reproducible) {
        const Precond diagonal_blocks = A.block_size > 1 ? Precond::block_jacobi : Precond::jacobi;
        if (strong)
            add(diagonal_blocks, false, "an exact LU would be slow, and nothing between is reproducible");
        add_costly_lu("nothing weaker that is reproducible will do");
        add(diagonal_blocks, false, "nothing stronger that is reproducible can be afforded");
        return choices;
    }

    add(Precond::ilu0, !strong, "an exact LU would be slow");
    // Higher-order elements do not look like transport, yet multigrid may suit them.
    if (may_coarsen && !diagonal.is_diffusive) add_multigrid("it costs less than more fill");
    if (!cg) add(Precond::ilut, matching_later, "it keeps more fill");
    add_costly_lu("incomplete factors failed");
    if (cg) {
        if (choices.back().precond == Precond::lu) add(Precond::ilu0, false, "nothing stronger suits cg");
        return choices;
    }
    Choice& last = add(Precond::ilut, matching_later, "more fill and a longer restart are all that is left");
    last.fill *= 2;
    last.restart = std::max(options.restart, std::min(4 * options.restart, 500));
    last.patience.reset();
    // Factors can be unstable where the matrix itself is harmless.
    add(strong ? Precond::jacobi : Precond::none, false, "every factorisation has failed");
    return choices;
}

bool cycles_in_single_precision(bool on_gpu, GlobalIndex rows_per_rank, const Options& options) {
    if (options.reproducible || options.flexible.value_or(false)) return false;
    if (options.precision != Precision::automatic) return options.precision == Precision::mixed;
    // It pays once memory sets the pace, if there are iterations enough to make up for converting the matrix.
    return rows_per_rank >= (on_gpu ? 400'000 : 20'000) && options.max_iters >= 30;
}

}  // namespace krylith
