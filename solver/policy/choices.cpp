#include "solver/policy/choices.hpp"

#include <algorithm>
#include <cmath>

#include "solver/core/registry.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

class ChoiceList {
public:
    ChoiceList(const MatrixFacts& A, const Settings& options)
        : A_(A),
          options_(options),
          strong_(A.diagonal.is_strong()),
          matching_later_(!strong_ || (!A.diagonal.is_best() && A.can_gather)),
          cg_(options.method == Method::cg) {}

    void add_named() {
        const std::string& method = options_.preconditioner;
        constexpr const char* reason = "it was asked for";
        if (method == "amg" && suits_single_precision()) add_multigrid(reason);
        add(method, !strong_, reason);
        if (strong_ && matching_later_ && !cg_) add(method, true, reason);
    }

    void add_reproducible() {
        const char* diagonal_blocks = A_.block_size > 1 ? "block-jacobi" : "jacobi";
        if (is_quick_to_analyse()) add_cheap_lu();
        if (strong_)
            add(diagonal_blocks, false, "an exact LU would be slow, and nothing between is reproducible");
        add_costly_lu("nothing weaker that is reproducible will do");
        add(diagonal_blocks, false, "nothing stronger that is reproducible can be afforded");
    }

    void add_automatic() {
        const bool may_coarsen = strong_ && A_.rows >= 5000;
        if (may_coarsen && A_.diagonal.is_diffusive)
            add_multigrid("the matrix is large and looks like transport");
        const bool is_small = is_quick_to_analyse(), has_zeros = std::isinf(A_.diagonal.largest_entry);
        if (is_small) add_cheap_lu();
        if (!is_small && !has_zeros && A_.block_size >= 16)
            add("block-jacobi", false, "most of the matrix lies in large cells").patience = 300;
        if (A_.rows >= 5000 && !cg_) add_fields();
        // Matching alone may take longer than exact factors, and incomplete ones seldom work after it.
        if (!is_small && has_zeros) add_cheap_lu();
        add("ilu0", !strong_, "an exact LU would be slow");
        // Multigrid may suit a matrix that does not look like transport.
        if (may_coarsen && !A_.diagonal.is_diffusive) add_multigrid("it costs less than more fill");
        if (!is_small && !has_zeros) add_cheap_lu();
        if (!cg_) add("ilut", matching_later_, "it keeps more fill").is_conclusive = true;
        add_costly_lu("incomplete factors failed");
        if (cg_) {
            if (choices.back().is_exact) add("ilu0", false, "nothing stronger suits cg");
            return;
        }
        Choice& last = add("ilut", matching_later_, "more fill and a longer restart are all that is left");
        parameters_of(last)["fill"] = 2 * options_.fill;
        last.restart = std::max(options_.restart, std::min(4 * options_.restart, 500));
        last.patience.reset();
        last.is_conclusive = true;
        // Factors can be unstable where the matrix itself is harmless.
        add(strong_ ? "jacobi" : "none", false, "every factorisation has failed");
    }

    std::vector<Choice> choices;

private:
    static Parameters& parameters_of(Choice& choice) { return choice.description.parts.front().parameters; }

    Choice& add(std::string_view method, bool matching, const char* reason) {
        const Factory& factory = factory_of(method);
        // Matching breaks the symmetry that CG needs. Only exact factors make up for that.
        const bool matches = matching && (cg_ ? factory.is_exact : factory.needs_diagonal);
        return choices.emplace_back(Choice{.description = {"transformed",
                                                           {{"matching", matches ? "on" : "off"}},
                                                           {described(method, options_.of_parts)}},
                                           .reason = reason,
                                           .restart = options_.restart,
                                           .is_exact = factory.is_exact,
                                           .is_conclusive = factory.is_exact});
    }

    // Single precision cannot tell a weak coupling from rounding where the coefficients jump by much.
    bool suits_single_precision() const {
        if (!has_single_precision_parts(described("amg", options_.of_parts))) return false;
        return options_.precision == Precision::mixed ||
               (options_.precision == Precision::automatic && strong_ && A_.diagonal.spread <= 1e4);
    }

    void add_multigrid(const char* reason) {
        Choice& choice = add("amg", !strong_, reason);
        if (suits_single_precision()) parameters_of(choice)["single-precision"] = "on";
        choice.patience = 300;
        choice.may_run_out_of_memory = options_.is_automatic();
    }

    // Matching would hide the fields.
    void add_fields() {
        Choice& choice = add("fields", false, "the system couples fields of different kinds");
        parameters_of(choice)["if-promising"] = "on";
        choice.patience = 300;
        choice.is_probe = choice.may_run_out_of_memory = true;
    }

    // For a larger matrix, the analysis alone would take longer than iterating.
    bool is_quick_to_analyse() const { return A_.entries <= (strong_ ? 300'000 : 3'000'000); }

    // An exact LU is the surest choice, and the fastest while it costs no more than a few hundred
    // iterations. A weak diagonal makes iterating riskier, so it is worth more there.
    void add_cheap_lu() {
        const auto entries = static_cast<double>(A_.entries);
        if (!A_.can_gather) return;
        Choice& choice = add("lu", matching_later_, "its factors are cheap");
        parameters_of(choice)["most-flops"] = std::max(1e8, (strong_ ? 3e3 : 3e4) * entries);
        choice.is_probe = true;
    }

    void add_costly_lu(const char* reason) {
        if (A_.can_gather && A_.entries <= 50'000'000)
            parameters_of(add("lu", matching_later_, reason))["most-flops"] = 1e12;
    }

    const MatrixFacts& A_;
    const Settings& options_;
    bool strong_;
    bool matching_later_;  // a strong diagonal is spared matching until something has failed
    bool cg_;
};

}  // namespace

bool depends_on_diagonal(const Settings& options) {
    return options.is_automatic() || factory_of(options.preconditioner).needs_diagonal;
}

std::vector<Choice> choices_for(const MatrixFacts& A, const Settings& options) {
    ChoiceList list(A, options);
    if (!options.is_automatic())
        list.add_named();
    else if (options.reproducible)
        list.add_reproducible();
    else
        list.add_automatic();
    return std::move(list.choices);
}

Description likely_choice(const Settings& options) {
    return described(options.is_automatic() ? "amg" : options.preconditioner, options.of_parts);
}

std::vector<Choice> choices_without_matrix(const Settings& options) {
    if (!options.is_automatic() && options.preconditioner != "none")
        throw input_error("precond {} needs a matrix beside the operator, and this one has no entries",
                          options.preconditioner);
    return {{{"transformed", {}, {described("none")}}, "there is no matrix", options.restart}};
}

bool cycles_in_single_precision(bool on_gpu, GlobalIndex rows_per_rank, const Options& options) {
    if (options.reproducible || options.flexible.value_or(false)) return false;
    if (options.precision != Precision::automatic) return options.precision == Precision::mixed;
    // It pays once memory sets the pace, if there are iterations enough to make up for converting the matrix.
    return rows_per_rank >= (on_gpu ? 400'000 : 20'000) && options.max_iters >= 30;
}

}  // namespace krylith
