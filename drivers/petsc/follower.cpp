#include "drivers/petsc/follower.hpp"

#include <array>

#include <petsc/private/petscimpl.h>

#include "drivers/cpp/front_end.hpp"
#include "drivers/petsc/hints.hpp"
#include "drivers/petsc/rows.hpp"

namespace krylith::petsc {
namespace {

bool on_all_ranks(Mat A, bool holds) {
    int all = holds ? 1 : 0;
    MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_MIN, PetscObjectComm(object(A)));
    return all == 1;
}

std::size_t hash_of(std::span<const PetscInt> indices) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(indices.data()), indices.size_bytes()});
}

std::string options_from_matrix(Mat A) {
    PetscInt block_size = 1;
    MatNullSpace null_space = nullptr;
    check(MatGetBlockSize(A, &block_size));
    check(MatGetNullSpace(A, &null_space));
    // The estimate would only find that the matrix is singular.
    return fmt::format("{} {}",
                       block_size > 1 && block_size <= 256 ? fmt::format("--block-size {}", block_size) : "",
                       null_space != nullptr ? "--estimate-error off" : "");
}

}  // namespace

bool Follower::read_options(PetscObject owner, const char* name) {
    std::array<char, 4096> text{};
    PetscBool is_given = PETSC_FALSE;
    check(PetscOptionsGetString(owner->options, owner->prefix, name, text.data(), text.size(), &is_given));
    if (is_given == PETSC_FALSE || users_ == text.data()) return false;
    Solver().set_options(text.data());  // so that a mistake shows at once
    users_ = text.data();
    forget_matrix();
    return true;
}

void Follower::forget_matrix() {
    solver_ = Solver();
    state_.reset(), pattern_hash_.reset();
}

bool Follower::follow(Mat A, bool keeps_preconditioner, const std::string& options) {
    MatrixState now{};
    check(PetscObjectGetId(object(A), &now.id));
    now.values = Rows::state_of_values(A);
    check(MatGetNonzeroState(A, &now.pattern));
    const bool is_same = state_ && state_->id == now.id && state_->pattern == now.pattern;
    if (!on_all_ranks(A, is_same && state_->values == now.values)) {
        const bool has_same_pattern = on_all_ranks(A, is_same && Rows::pattern_follows_state(A));
        state_.reset();
        try {
            take(A, has_same_pattern, keeps_preconditioner, options);
        } catch (const Error& error) {
            // To a time stepper that is a reason to shorten its step, and no error.
            const Rows rows(A, false);
            if (on_all_ranks(
                    A, std::ranges::all_of(rows.values, [](double value) { return std::isfinite(value); })))
                throw;
            last_ = {.status = Status::breakdown, .explanation = error.what()};
            return false;
        }
        state_ = now;
    }
    if (std::exchange(in_force_, options) != options) solver_.set_options(options + ' ' + users_);
    return true;
}

void Follower::take(Mat A, bool has_same_pattern, bool keeps_preconditioner, const std::string& options) {
    const Rows rows(A, !has_same_pattern);
    // Many programs make a new matrix for each step.
    const std::size_t hash = has_same_pattern ? 0 : 31 * hash_of(rows.row_start) + hash_of(rows.column);
    if (has_same_pattern || on_all_ranks(A, pattern_hash_ == hash))
        return solver_.update_values(rows.values,
                                     keeps_preconditioner ? Reuse::preconditioner : Reuse::automatic);

    PetscInt own_rows = 0, own_columns = 0;
    check(MatGetLocalSize(A, &own_rows, &own_columns));
    if (!on_all_ranks(A, own_rows == own_columns))
        throw input_error("the matrix must be square, with its rows and columns shared out alike");
    forget_matrix();
    FrontEnd::of(solver_).is_complex = scalar_parts == 2;
    solver_.set_options(
        fmt::format("{} {} {} {}", defaults_, options_from_matrix(A), in_force_ = options, users_));
    solver_.set_matrix(
        Matrix::csr(rows.row_start, rows.column, rows.values, {.comm = PetscObjectComm(object(A))}));
    pass_on_hints(A, solver_);
    pattern_hash_ = hash;
}

Result Follower::solve(Vec b, Vec x, bool transposed, const Tolerance& tolerance) {
    FrontEnd::of(solver_).transpose = transposed ? Transpose::yes : Transpose::no;
    return last_.emplace(solver_.solve(Values<const double>(b), Values<double>(x), tolerance));
}

std::string Follower::remarks() const {
    if (!last_) return "";
    std::string text = last_->explanation.empty() ? "" : fmt::format("  Krylith: {}\n", last_->explanation);
    for (const std::string& warning : last_->warnings) text += fmt::format("  Krylith warns: {}\n", warning);
    return text;
}

void Follower::view(PetscViewer viewer) const {
    PetscBool is_text = PETSC_FALSE;
    check(PetscObjectTypeCompare(object(viewer), PETSCVIEWERASCII, &is_text));
    if (is_text == PETSC_FALSE) return;
    check(PetscViewerASCIIPrintf(viewer, "  Krylith %s, with the options '%s'\n", version(), users_.c_str()));
    if (!last_) return;
    constexpr std::array kept{"", "the preconditioner", "the analysis", "nothing"};
    check(PetscViewerASCIIPrintf(viewer, "  last solve: %s; kept %s; set-up %.4f s, solve %.4f s\n%s",
                                 last_->choice.c_str(), kept.at(static_cast<int>(last_->reused)),
                                 last_->setup_seconds, last_->solve_seconds, remarks().c_str()));
}

}  // namespace krylith::petsc
