#include "solver/ladder.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "solver/errors.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/option_table.hpp"
#include "solver/stages.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {

void Ladder::plan() {
    if (options_.precond == Precond::automatic &&
        (callbacks_.precondition || callbacks_.is_matrix_free(A_))) {
        const char* reason = callbacks_.precondition ? "it was given" : "there is no matrix";
        choices_ = {{Precond::none, reason, false, options_.restart, options_.fill}};
        return;
    }
    if (callbacks_.is_matrix_free(A_) && options_.precond != Precond::none)
        throw input_error("precond {} needs a matrix beside the operator, and this one has no entries",
                          name_of(options_.precond));
    if (options_.precond == Precond::automatic || relies_on_diagonal(options_.precond))
        diagonal_ = A_.survey.zero_diagonal ? Diagonal{} : assess_diagonal(A_.matrix);
    choices_ = choices_for(A_, diagonal_, options_);
}

Attempt* Ladder::current() {
    if (attempt_) return attempt_.get();
    const Stopwatch stopwatch;
    if (options_.method == Method::cg && !callbacks_.multiply) require_symmetric(A_.matrix);
    plan();
    rung_ = 0;
    story_.clear();
    deficiency_.clear();
    found_singular_ = tried_lu_ = false;
    seconds_ += stopwatch.seconds();
    build();
    return attempt_.get();
}

void Ladder::update(Reuse reuse) {
    if (!attempt_) return;
    told_to_keep_ = reuse != Reuse::automatic;
    if (reuse == Reuse::automatic) reuse = failed_ ? Reuse::nothing : upkeep_.advise();
    if (reuse == Reuse::nothing || found_singular_ || !attempt_->follow(A_)) return reset();
    story_.clear();
    reused_ = Reuse::preconditioner;
    if (reuse == Reuse::analysis && !refresh()) reset();
}

// False if the analysis does not serve the new values.
bool Ladder::refresh() {
    const Stopwatch stopwatch;
    const auto same_method = [](const Choice& a, const Choice& b) {
        return a.precond == b.precond && a.matching == b.matching && a.single_precision == b.single_precision;
    };
    bool serves = true;
    if (attempt_->kind() != Precond::lu) {  // which pivots for itself
        const Choice in_use = choices_[rung_];
        plan();
        serves = rung_ < choices_.size() && same_method(choices_[rung_], in_use);
    }
    serves = serves && attempt_->refresh(A_);
    upheaval_ = upheaval_ || attempt_->has_new_pivots();
    reused_ = Reuse::analysis;
    upkeep_.refreshed();
    seconds_ += stopwatch.seconds();
    return serves;
}

Leash Ladder::leash(double digits) const {
    Leash leash;
    if (has_stronger()) leash.patience = choices_[rung_].patience;
    if (reused_ != Reuse::nothing && !told_to_keep_)
        leash.iterations =
            std::min(upkeep_.allowance(reused_, digits).value_or(INT_MAX), options_.max_iters / 2);
    return leash;
}

bool Ladder::should_climb(const Stopping& stopping) {
    upkeep_.observe(reused_, stopping.iterations_of_attempt(), stopping.digits_of_attempt());
    failed_ = stopping.has_failed();
    if (reused_ == Reuse::preconditioner) return stopping.is_unfinished();
    if (reused_ == Reuse::analysis) return stopping.is_unfinished() && !stopping.at_rounding_level();
    return stopping.needs_help() && has_stronger();
}

// Where ILUT or exact factors fail on a matrix that is structurally singular, there is probably no solution,
// and going on would only delay the diagnosis.
bool Ladder::has_stronger() const {
    if (reused_ != Reuse::nothing) return true;
    if (rung_ + 1 >= choices_.size()) return false;
    const Precond kind = choices_[rung_].precond;
    return deficiency_.empty() || (kind != Precond::lu && kind != Precond::ilut);
}

Attempt* Ladder::climb(int iterations) {
    if (reused_ == Reuse::preconditioner && refresh()) return attempt_.get();
    if (reused_ != Reuse::nothing) {
        reset();
        return current();
    }
    story_ += fmt::format("{} stalled after {} iterations; ", name_of(choices_[rung_].precond), iterations);
    ++rung_;
    attempt_.reset();
    build();
    return attempt_.get();
}

void Ladder::build() {
    const Stopwatch stopwatch;
    const bool has_an_iterate = rung_ > 0;
    for (; rung_ < choices_.size(); ++rung_) {
        const Choice& choice = choices_[rung_];
        if (choice.precond == Precond::lu && tried_lu_ && options_.precond != Precond::lu) continue;
        std::string flaw;
        last_tried_ = choice.precond;
        // These take their memory from outside the pool.
        if (choice.matching || choice.precond == Precond::ilut || choice.precond == Precond::lu)
            A_.matrix.device().give_back_spare();
        try {
            A_.matrix.comm().collectively(
                [&] { attempt_ = std::make_unique<Attempt>(A_, diagonal_, choice, options_, callbacks_); });
            flaw = attempt_->flaw();
            if (!attempt_->deficiency().empty()) deficiency_ = attempt_->deficiency();
            found_singular_ = found_singular_ || attempt_->found_singular();
            tried_lu_ = tried_lu_ || (choice.precond == Precond::lu && flaw.empty());
        } catch (const Error& error) {
            attempt_.reset();
            if (stages_were_stopped(A_.matrix.comm())) throw;
            // An iterate is worth more than the error, and what follows multigrid needs less memory.
            if (!has_an_iterate && (choice.precond != Precond::amg || options_.precond == Precond::amg))
                throw;
            flaw = error.what();
        }
        if (flaw.empty()) break;
        attempt_.reset();
        if (choice.is_probe) continue;
        const std::string told = fmt::format("{} was no use: {}; ", name_of(choice.precond), flaw);
        if (!story_.ends_with(told)) story_ += told;
    }
    A_.matrix.device().give_back_spare();  // the solver may live long
    reused_ = Reuse::nothing;
    failed_ = false;
    upheaval_ = true;
    if (attempt_) upkeep_.analysed(attempt_->refresh_cost());
    seconds_ += stopwatch.seconds();
}

void Ladder::describe(Result& result) const {
    result.preconditioner = name_of(last_tried_);
    result.choice = story_;
    result.reused = reused_;
    if (attempt_) {
        attempt_->describe(result);
        result.choice += result.preconditioner;
        if (rung_ > 0 && choices_[rung_ - 1].single_precision && last_tried_ == Precond::amg)
            result.choice += " in double precision";
        if (choices_[rung_].matching) result.choice += " after matching";
        if (options_.precond == Precond::automatic)
            result.choice += fmt::format(", since {}", choices_[rung_].reason);
    } else {
        result.partition = "rows";
        result.choice = rung_ < choices_.size() || story_.empty()
                            ? story_ + result.preconditioner + ", whose set-up was stopped"
                            : flaw();
    }
}

double Ladder::take_seconds() { return std::exchange(seconds_, 0); }

}  // namespace krylith
