#include "solver/attempt.hpp"

#include <algorithm>
#include <utility>

#include <krylith/error.hpp>

#include "solver/krylov/methods.hpp"
#include "solver/krylov/refinement.hpp"
#include "solver/memory_budget.hpp"
#include "solver/precond/transformed.hpp"

namespace krylith {

Attempt::Attempt(CheckedMatrix& A, std::unique_ptr<Preconditioner<double>> M, int restart,
                 const Options& options, const Callbacks& callbacks)
    : A_(A),
      options_(options),
      callbacks_(callbacks),
      restart_(restart),
      largest_(A.survey.largest.value),
      M_(std::move(M)),
      transformed_(dynamic_cast<Transformed*>(M_.get())),
      inner_(transformed_ != nullptr ? transformed_->open() : M_.get()),
      as_given_(A.matrix) {
    DistributedMatrix<double>& matrix = system(Transpose::no).matrix();
    const Communicator& comm = matrix.comm();
    if (transformed_ == nullptr) matrix.pack();
    const double entries = std::max(1.0, static_cast<double>(matrix.total_entries()));
    imbalance_ = std::max(1.0, comm.max(matrix.local().entries) / entries * comm.size());
    halo_ = comm.sum<GlobalIndex>(matrix.halo().size());
    const auto stored = static_cast<double>(comm.sum(M_->entries()));
    fill_ = stored / entries;
    // An iteration reads the matrix, the preconditioner and some ten vectors.
    refresh_cost_ = comm.sum(M_->refresh_work()) / (entries + stored + 10.0 * matrix.rows().total());
}

WorkingSystem& Attempt::system(Transpose transpose) {
    if (transformed_ != nullptr) return transformed_->system(transpose);
    return transpose == Transpose::yes && transposed_as_given_ ? *transposed_as_given_ : as_given_;
}

void Attempt::prepare(DistributedMatrix<double>* transposed) {
    if (transposed != nullptr && !is_transpose_current_) {
        if (transformed_ == nullptr && !transposed_as_given_)
            transposed_as_given_.emplace(*transposed).matrix().pack();
        M_->prepare_transpose(*transposed);
        is_transpose_current_ = true;
    }
    const Transpose transpose = transposed != nullptr ? Transpose::yes : Transpose::no;
    if (!workspace(transpose).method) make_workspace(transpose);
}

void Attempt::make_workspace(Transpose transpose) {
    WorkingSystem& working = system(transpose);
    favour_residuals(true);
    workspace(transpose) = {};
    workspace(transpose) = {
        make_method({working.as_operator(callbacks_.multiply), inner_, transpose}, largest_, restart_,
                    options_),
        MultiArray<double>(A_.matrix.device(), working.is_as_given() ? 0 : A_.matrix.rows().count())};
}

// If it fails on any rank, all go back to the workspace for one right-hand side.
bool Attempt::try_to_allocate(Transpose transpose, const std::function<void()>& allocate) {
    const Communicator& comm = A_.matrix.comm();
    comm.agree();  // or an earlier failure on another rank would be caught below
    try {
        comm.collectively(allocate);
        return true;
    } catch (const Error&) {
        comm.collectively([&] { make_workspace(transpose); });
        return false;
    }
}

int Attempt::affordable_lanes(int wanted) {
    if (wanted > lanes_granted_)
        lanes_granted_ += spare_lanes(A_.matrix, restart_, options_, wanted - lanes_granted_);
    return std::min(wanted, lanes_granted_);
}

int Attempt::make_room(Transpose transpose, int wanted) {
    wanted = affordable_lanes(wanted);
    const auto allocate = [&] {
        if (inner_ != nullptr) inner_->make_room(wanted);
        system(transpose).matrix().make_room(wanted);
        workspace(transpose).residuals.make_room(A_.matrix.device(), wanted);
        workspace(transpose).method->make_room(wanted);
    };
    return wanted > 1 && try_to_allocate(transpose, allocate) ? wanted : 1;
}

std::optional<Corrector> Attempt::refinement(DistributedMatrix<double>& A, Transpose transpose, int lanes) {
    std::unique_ptr<KrylovMethod<double>>& method = workspace(transpose).refinement;
    const auto allocate = [&] {
        M_->make_room(lanes);
        if (!method) method = std::make_unique<Refinement>(Preconditioned<double>{A, M_.get(), transpose});
        method->make_room(lanes);
    };
    if (!try_to_allocate(transpose, allocate)) return {};
    return Corrector{as_given_, *method};
}

void Attempt::precondition(std::span<const double> x, std::span<double> y, Transpose transpose) {
    M_->make_room(1);
    A_.matrix.comm().agree();
    favour_residuals(false);  // the caller's method may be CG
    M_->apply(x, y, transpose);
    favour_residuals(true);
}

void Attempt::favour_residuals(bool is_on) {
    if (inner_ != nullptr) inner_->favour_residuals(is_on && options_.method != Method::cg);
}

void Attempt::lean_towards_values() {
    if (inner_ != nullptr && options_.method != Method::cg)
        inner_->lean_towards(system(Transpose::no).matrix());
}

Corrector Attempt::corrector(Transpose transpose) {
    return {system(transpose), *workspace(transpose).method, &workspace(transpose).residuals};
}

void Attempt::note_new_values() {
    is_transpose_current_ = false;
    for (const Workspace& made : workspaces_)
        if (made.method) made.method->note_new_values();
}

bool Attempt::follow_values() {
    // The scalings were chosen to keep products far from overflow and underflow.
    const double now = A_.survey.largest.value;
    if (now > 0x1p100 * largest_ || largest_ > 0x1p100 * now) return false;
    note_new_values();
    return transformed_ == nullptr || transformed_->follow_values();
}

bool Attempt::refresh(const Problem<double>& problem) {
    note_new_values();
    if (!M_->refresh(problem)) return false;
    const DistributedMatrix<double>& A = A_.matrix;
    fill_ = static_cast<double>(A.comm().sum(M_->entries())) /
            std::max(1.0, static_cast<double>(A.total_entries()));
    return true;
}

void Attempt::describe(Result& result) const {
    result.fill = fill_;
    result.imbalance = imbalance_;
    result.halo = halo_;
    M_->describe(result);
}

}  // namespace krylith
