#include "solver/policy/choices.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/portable/nodes.hpp"
#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/policy/costs.hpp"

namespace krylith {
namespace {

const Diagonal& coarsened_diagonal(const MatrixFacts& A) {
    return A.rotated_diagonal ? *A.rotated_diagonal : A.diagonal;
}
bool is_worth_coarsening(const MatrixFacts& A) { return coarsened_diagonal(A).is_strong() && A.rows >= 5000; }
bool starts_with_multigrid(const MatrixFacts& A) {
    return is_worth_coarsening(A) && coarsened_diagonal(A).is_diffusive;
}

// The analysis, which gives the true cost of exact factors, then takes at most a tenth of a second.
bool is_quick_to_analyse(const MatrixFacts& A) { return A.entries <= 300'000; }
bool is_worth_sampling(const MatrixFacts& A) { return A.entries > 50'000; }

// An option that only GMRES has is a request for it. Reproducible runs stay with GMRES, so that their bits do
// not change between versions.
bool leaves_room_for_cg(const Settings& options) {
    return options.method == Method::automatic && options.restart == Options{}.restart && !options.flexible &&
           !options.reproducible;
}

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

    // These budgets do not depend on the ranks, as forecasts of time do.
    void add_reproducible() {
        const char* diagonal_blocks = A_.block_size > 1 ? "block-jacobi" : "jacobi";
        if (A_.entries <= (strong_ ? 300'000 : 3'000'000))
            add_cheap_lu((strong_ ? 3e3 : 3e4) * static_cast<double>(A_.entries));
        if (strong_)
            add(diagonal_blocks, false, "an exact LU would be slow, and nothing between is reproducible");
        add_costly_lu(1e12, "nothing weaker that is reproducible will do");
        add(diagonal_blocks, false, "nothing stronger that is reproducible can be afforded");
    }

    void add_automatic() {
        const bool has_large_cells = A_.block_size >= 16 && !std::isinf(A_.diagonal.largest_entry);
        const bool are_apart = A_.has_independent_blocks ||
                               (A_.block_size > 1 && A_.shape && A_.shape->independent_rows == A_.block_size);
        const bool can_coarsen_nodes = A_.block_size <= largest_node;
        if (are_apart)
            add_independent_blocks();
        else if (has_large_cells && !can_coarsen_nodes)
            add_cell_inverses();
        if (starts_with_multigrid(A_)) {
            if (lu_looks_within(worth_of("amg"))) consider_lu_before("amg");
            add_multigrid("the matrix is large and looks like transport");
        }
        if (has_large_cells && can_coarsen_nodes && !are_apart) add_cell_inverses();
        // Real and imaginary parts would pass for fields, so a complex matrix must have constraints.
        if (A_.rows >= 5000 && !cg_ && std::isinf(A_.rotated_diagonal.value_or(Diagonal{}).largest_entry)) {
            consider_lu_before("fields");
            add_fields();
        }
        // Where multigrid has failed on a symmetric matrix, that is indefinite, and incomplete factors fail
        // too.
        if (starts_with_multigrid(A_) && coarsened_diagonal(A_).may_be_symmetric)
            add_cheap_lu(flops_worth(worth_of("ilut")));
        consider_lu_before("ilu0");
        add("ilu0", !strong_, "an exact LU would be slow").patience = iterations_worth_lu("ilu0");
        // Multigrid may suit a matrix that does not look like transport.
        if (is_worth_coarsening(A_) && !starts_with_multigrid(A_))
            add_multigrid("it costs less than more fill");
        // Analyse for LU whatever the forecast said: ilut is built by one thread, and takes longer than that
        // analysis.
        add_cheap_lu(flops_worth(worth_of("ilut")));
        if (!cg_) add("ilut", matching_later_, "it keeps more fill").is_conclusive = true;
        add_costly_lu(most_flops(), "incomplete factors failed");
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
        const bool rotates = method == "amg" && A_.rotated_diagonal && A_.rotated_diagonal->is_strong();
        // Matching breaks the symmetry that CG needs. Only exact factors make up for that.
        const bool matches = matching && !rotates && (cg_ ? factory.is_exact : factory.needs_diagonal);
        return choices.emplace_back(Choice{.description = {rotates ? "rotated" : "transformed",
                                                           {{"matching", matches ? "on" : "off"}},
                                                           {described(method, options_.of_parts)}},
                                           .reason = reason,
                                           .restart = options_.restart,
                                           .is_exact = factory.is_exact,
                                           .is_conclusive = factory.is_exact,
                                           .may_use_cg = !matches && suits_cg(factory)});
    }

    bool suits_cg(const Factory& factory) const {
        // Without overlap, which CG cannot have, subdomains are weak. Only GMRES has single-precision cycles.
        return leaves_room_for_cg(options_) && factory.keeps_symmetry &&
               (factory.locality != Locality::subdomains || A_.resources.ranks == 1) &&
               (factory.needs_diagonal || options_.precision != Precision::mixed);
    }

    // Single precision cannot tell a weak coupling from rounding where the coefficients jump by much.
    bool suits_single_precision() const {
        return options_.precision == Precision::mixed ||
               (options_.precision == Precision::automatic && coarsened_diagonal(A_).is_strong() &&
                coarsened_diagonal(A_).spread <= 1e4);
    }

    void add_multigrid(const char* reason) {
        Choice& choice = add("amg", !strong_, reason);
        if (suits_single_precision()) parameters_of(choice)["single-precision"] = "on";
        choice.patience = 300;
        choice.may_run_out_of_memory = options_.is_automatic();
    }

    // If only a sample says so, a few may be coupled.
    void add_independent_blocks() {
        Choice& choice = add("block-jacobi", false, "its blocks are independent");
        if (A_.has_independent_blocks) parameters_of(choice)["are-independent"] = "on";
        choice.is_conclusive = A_.has_independent_blocks;
        choice.patience = 300;
    }

    void add_cell_inverses() {
        consider_lu_before("block-jacobi");
        add("block-jacobi", false, "most of the matrix lies in large cells").patience = 300;
    }

    // Matching would hide the fields.
    void add_fields() {
        Choice& choice = add("fields", false, "the system couples fields of different kinds");
        parameters_of(choice)["if-promising"] = "on";
        choice.patience = 300;
        choice.is_probe = choice.may_run_out_of_memory = true;
    }

    // The seconds that an exact LU may take and still be preferred to `method`. LU is sure to work, so it is
    // allowed more than the forecast for a method that may fail. A weak diagonal makes failure likely, and
    // the more so after matching, or if the graph fills too little to be a mesh.
    double worth_of(std::string_view method) const {
        const double seconds = seconds_to_solve(method, A_);
        if (strong_) return seconds;
        if (factory_of(method).needs_diagonal) return 5 * (seconds + seconds_to_match(A_));
        const bool hardly_fills = A_.shape && A_.shape->factor_entries < 12 * static_cast<double>(A_.entries);
        return (hardly_fills ? 5 : 2) * seconds;
    }

    bool lu_looks_within(double seconds) const { return A_.shape && seconds_for_exact_lu(A_) <= seconds; }
    // The operations are about a third of the time; the rest is the analysis and memory.
    double flops_worth(double seconds) const { return flops_within(seconds / 3, A_.resources); }

    // Only LU's symbolic analysis gives its true cost. That is run if the forecast favours LU, if it is
    // quick, or if `method` would need matching, which takes longer. The forecast errs high, so it cancels a
    // quick analysis only for `fields`, which scales well.
    void consider_lu_before(std::string_view method) {
        const double worth = worth_of(method);
        const bool would_match = !strong_ && factory_of(method).needs_diagonal;
        const bool is_far_off = method == "fields" && A_.shape && !lu_looks_within(3 * worth);
        // Constraints come with elements of high order, on which the sample errs highest.
        const double margin = method == "fields" ? 1.5 : 1;
        if (flops_allowed_ == 0 &&
            (lu_looks_within(margin * worth) || would_match || (is_quick_to_analyse(A_) && !is_far_off)))
            add_cheap_lu(flops_worth(std::max(worth, worth_of("ilu0"))));
    }

    // Whether the matrix is too large to gather, or its factors would exceed lu-memory even with no fill.
    bool lu_is_ruled_out() const {
        return !A_.can_gather ||
               (options_.lu_memory >= 0 && 4 * static_cast<double>(A_.entries) > 1e9 * options_.lu_memory);
    }

    int iterations_worth_lu(std::string_view method) const {
        if (!A_.shape || lu_is_ruled_out()) return most_patience;
        return static_cast<int>(std::clamp<double>(
            seconds_for_exact_lu(A_) / seconds_to_iterate_once(method, A_), 300, most_patience));
    }

    double most_flops() const {
        return flops_within((A_.resources.announces_long_work ? 30 : 1) * patient_seconds, A_.resources);
    }

    // Each try at LU repeats the symbolic analysis, so a later one is added only if its budget is much
    // larger.
    void add_cheap_lu(double flops) {
        flops = std::clamp(flops, 1e8, most_flops());
        if (lu_is_ruled_out() || flops < 3 * flops_allowed_) return;
        Choice& choice = add("lu", matching_later_, "its factors are cheap");
        parameters_of(choice)["most-flops"] = flops_allowed_ = flops;
        choice.is_probe = true;
    }

    void add_costly_lu(double flops, const char* reason) {
        if (!lu_is_ruled_out()) parameters_of(add("lu", matching_later_, reason))["most-flops"] = flops;
    }

    const MatrixFacts& A_;
    const Settings& options_;
    bool strong_;
    bool matching_later_;  // a strong diagonal is spared matching until something has failed
    bool cg_;
    double flops_allowed_ = 0;  // for the latest cheap LU
};

}  // namespace

bool depends_on_diagonal(const Settings& options) {
    return options.is_automatic() || factory_of(options.preconditioner).needs_diagonal;
}

bool depends_on_shape(const MatrixFacts& A, const Settings& options) {
    if (!options.is_automatic() || options.reproducible || !is_worth_sampling(A)) return false;
    return !starts_with_multigrid(A) || A.block_size > largest_node ||
           seconds_for_exact_lu(A) < seconds_to_solve("amg", A);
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
    Description likely = described(options.is_automatic() ? "amg" : options.preconditioner, options.of_parts);
    if (likely.method == "ilut") likely.parameters["fill"] = options.fill;
    return likely;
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
