#include "solver/attempt.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/bicgstab.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/krylov/mixed_gmres.hpp"
#include "solver/option_table.hpp"
#include "solver/precond/amg/multigrid.hpp"
#include "solver/precond/block_jacobi.hpp"
#include "solver/precond/direct/exact_lu.hpp"
#include "solver/precond/ilu/incomplete_lu.hpp"

namespace krylith {
namespace {

// The power of two that brings `size` near 1.
double inverse_scale(double size) { return size > 0 ? std::ldexp(1, -std::max(std::ilogb(size), -1000)) : 1; }

// Nothing is known of it, so it is not trusted to be linear.
class CallersPreconditioner : public Preconditioner<double> {
public:
    explicit CallersPreconditioner(Apply apply) : apply_(std::move(apply)) {}

    void apply(std::span<const double> x, std::span<double> y) override { apply_(x, y); }
    GlobalIndex entries() const override { return 0; }
    bool is_exactly_linear() const override { return false; }
    bool refresh(const DistributedMatrix<double>&, double) override { return true; }

private:
    Apply apply_;
};

void require_lu_memory(const char* how_near, double bytes, const Options& options) {
    if (bytes > 1e9 * options.lu_memory)
        throw input_error(
            "an exact LU would take {} {}, over the limit of {:g} GB; raise --lu-memory, or use --precond "
            "auto",
            how_near, readable_bytes(bytes), options.lu_memory);
}

Preparation prepare_for(CheckedMatrix& A, const Diagonal& diagonal, const Choice& choice,
                        const Options& options) {
    // Matching and ordering take long, so what cannot fit even without fill is refused first.
    const auto entries = static_cast<double>(A.matrix.total_entries());
    if (options.precond == Precond::lu)
        require_lu_memory("at least",
                          ExactFactor::bytes_for(0, 0, 1.0 * A.matrix.rows().total()) + 8 * entries, options);
    return prepare(A, diagonal, choice.precond, choice.matching, options);
}

}  // namespace

int usable_restart(int restart, GlobalIndex rows, int max_iters) {
    return static_cast<int>(std::clamp<GlobalIndex>(std::min<GlobalIndex>(rows, max_iters), 1, restart));
}

Attempt::Attempt(CheckedMatrix& A, const Diagonal& diagonal, const Choice& choice, const Options& options,
                 const Callbacks& callbacks)
    : kind_(choice.precond),
      matched_(choice.matching),
      is_callers_(callbacks.precondition && options.precond == Precond::automatic),
      largest_(A.survey.largest.value),
      preparation_(is_callers_ ? Preparation{WorkingSystem(A.matrix)}
                               : prepare_for(A, diagonal, choice, options)) {
    DistributedMatrix<double>& matrix = preparation_.system.matrix();
    const Communicator& comm = matrix.comm();
    const double entries = std::max(1.0, static_cast<double>(matrix.total_entries()));
    imbalance_ = std::max(1.0, comm.max(matrix.local().entries) / entries * comm.size());
    halo_ = comm.sum<GlobalIndex>(matrix.halo().size());

    matrix.pack();
    if (is_callers_) M_ = std::make_unique<CallersPreconditioner>(callbacks.precondition);
    build_preconditioner(A, choice, options);
    if (!flaw_.empty()) return;
    if (has_unstable_factors()) {
        flaw_ = "its factors are unstable";
        return;
    }
    if (M_) {
        const auto stored = static_cast<double>(comm.sum(M_->entries()));
        fill_ = stored / entries;
        // An iteration reads the matrix, the preconditioner and some ten vectors.
        refresh_cost_ = comm.sum(M_->refresh_work()) / (entries + stored + 10.0 * matrix.rows().total());
    }
    const Operator<double> product = preparation_.system.as_operator(callbacks.multiply);
    const double scale = M_ ? 1 : inverse_scale(largest_);
    const int restart = usable_restart(choice.restart, matrix.rows().total(), options.max_iters);
    if (options.method == Method::cg)
        method_ = std::make_unique<Cg>(product, M_.get(), scale);
    else if (options.method == Method::bicgstab)
        method_ = std::make_unique<Bicgstab>(product, M_.get(), scale);
    else if (product.matrix() != nullptr && (!M_ || M_->is_cheap()) &&
             cycles_in_single_precision(matrix.device().is_gpu(), matrix.rows().total() / comm.size(),
                                        options))
        method_ = std::make_unique<MixedGmres>(matrix, M_.get(), restart, inverse_scale(largest_));
    else
        method_ = std::make_unique<Gmres<double>>(
            product, M_.get(), restart, options.flexible.value_or(M_ && !M_->is_exactly_linear()), scale);
    if (!preparation_.system.is_as_given())
        residual_ = Array<double>(matrix.device(), A.matrix.rows().count());
}

void Attempt::build_preconditioner(const CheckedMatrix& A, const Choice& choice, const Options& options) {
    const DistributedMatrix<double>& matrix = preparation_.system.matrix();
    // Overlapping subdomains would make M unsymmetric.
    const SchwarzSettings schwarz{options.method == Method::cg ? 0 : options.overlap, A.block_size,
                                  !choice.matching};
    switch (kind_) {
        case Precond::automatic:
        case Precond::none: break;
        case Precond::jacobi: M_ = make_block_jacobi(matrix, 1); break;
        case Precond::block_jacobi:
            if (options.reproducible && matrix.rows().splits_blocks_of(A.block_size))
                throw input_error(
                    "the ranks' rows split a block of {}, so block-jacobi is not reproducible; give each "
                    "rank whole blocks, or set block-size 1",
                    A.block_size);
            M_ = make_block_jacobi(matrix, schwarz.block_size);
            break;
        case Precond::ilu0: M_ = make_ilu0(matrix, schwarz, options.block_size > 1); break;
        case Precond::ilut: M_ = make_ilut(matrix, schwarz, choice.fill); break;
        case Precond::amg: build_multigrid(A, choice, options); break;
        case Precond::lu: build_exact_lu(choice, options); break;
    }
}

void Attempt::build_multigrid(const CheckedMatrix& A, const Choice& choice, const Options& options) {
    const DistributedMatrix<double>& matrix = preparation_.system.matrix();
    const auto make = choice.single_precision ? make_multigrid<float> : make_multigrid<double>;
    const double largest = largest_working_entry(A);
    const int block_size = choice.matching ? 1 : A.block_size;
    try {
        matrix.comm().collectively(
            [&] { M_ = make(matrix, largest, block_size, options.method == Method::cg); });
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::machine) throw;
        M_.reset();
        flaw_ = error.what();
    }
}

double Attempt::largest_working_entry(const CheckedMatrix& A) const {
    if (preparation_.system.is_as_given()) return A.survey.largest.value;
    DistributedMatrix<double>& matrix = preparation_.system.matrix();
    return matrix.comm().merged(norm<double>(matrix.device(), matrix.values())).largest.value;
}

// A M should leave a vector about as long as it was. Past 1 / eps, rounding is all that is left of it.
bool Attempt::has_unstable_factors() {
    if (kind_ != Precond::ilu0 && kind_ != Precond::ilut) return false;
    DistributedMatrix<double>& A = preparation_.system.matrix();
    const Device& device = A.device();
    Array<double> probe(device, A.rows().count()), solved(device, probe.size());
    fill_random<double>(device, probe, A.rows().first(), 0);
    A.comm().agree();
    M_->apply(probe, solved);
    A.multiply(solved, probe);
    return !(A.comm().merged(norm<double>(device, probe)).value() < 1e16 * std::sqrt(A.rows().total()));
}

bool Attempt::follow(const CheckedMatrix& A) {
    // The scalings were chosen to keep products far from overflow and underflow.
    const double now = A.survey.largest.value;
    if (now > 0x1p100 * largest_ || largest_ > 0x1p100 * now) return false;
    method_->note_new_values();
    return preparation_.system.follow_values();
}

bool Attempt::refresh(const CheckedMatrix& A) {
    if (!M_) return true;
    method_->note_new_values();
    DistributedMatrix<double>& matrix = preparation_.system.matrix();
    // Matching left no entry larger than its pivot.
    if (matched_ && kind_ != Precond::lu && !(assess_diagonal(matrix).largest_entry <= 100)) return false;
    return M_->refresh(matrix, kind_ == Precond::amg ? largest_working_entry(A) : 0) &&
           !has_unstable_factors();
}

void Attempt::build_exact_lu(const Choice& choice, const Options& options) {
    require_gatherable(preparation_.system.matrix(), options, "an exact LU");
    auto lu = std::make_unique<ExactLu>(preparation_.system.matrix());
    const bool is_named = options.precond == Precond::lu;
    const ExactLu::Cost estimated = lu->cost(), most{choice.most_flops, 1e9 * options.lu_memory};
    if (is_named) require_lu_memory("about", estimated.bytes, options);
    if (estimated.bytes > most.bytes || estimated.flops > most.flops) {
        flaw_ = fmt::format("it would take {:.0e} operations and {}", estimated.flops,
                            readable_bytes(estimated.bytes));
        return;
    }
    // Pivoting adds some work to any estimate.
    const LuOutcome outcome = lu->factorise({4 * most.flops, most.bytes});
    if (outcome == LuOutcome::over_budget && is_named)
        throw input_error(
            "pivoting made the exact LU outgrow the limit of {:g} GB; raise --lu-memory, or use --precond "
            "auto",
            options.lu_memory);
    if (outcome != LuOutcome::factorised) {
        flaw_ = outcome == LuOutcome::unstable ? "its factors are unstable"
                                               : "pivoting made its factors too large";
        return;
    }
    zero_pivot_ = lu->was_singular();
    M_ = std::move(lu);
}

void Attempt::describe(Result& result) const {
    if (is_callers_) result.preconditioner = "user";
    result.fill = fill_;
    if (M_) result.levels = M_->levels();
    result.partition = preparation_.partitioned ? "graph" : "rows";
    result.imbalance = imbalance_;
    result.halo = halo_;
    if (M_ && deficiency().empty())
        result.warnings.insert(result.warnings.end(), M_->warnings.begin(), M_->warnings.end());
}

}  // namespace krylith
