#include "solver/ladder.hpp"

#include <algorithm>
#include <utility>

#include "solver/errors.hpp"
#include "solver/option_table.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {

Ladder::Ladder(CheckedMatrix& A, const Options& options) : A_(A), options_(options) { plan(); }

void Ladder::plan() {
    if (options_.precond == Precond::automatic || relies_on_diagonal(options_.precond))
        diagonal_ = assess_diagonal(A_);
    choices_ = choices_for(A_, diagonal_, options_);
}

void Ladder::refresh() {
    const std::vector<Choice> before = choices_;
    plan();
    const auto same_method = [](const Choice& a, const Choice& b) {
        return a.precond == b.precond && a.matching == b.matching && a.single_precision == b.single_precision;
    };
    stale_ = attempt_ && std::ranges::equal(before, choices_, same_method) && attempt_->refresh(A_);
    if (!stale_) attempt_.reset();
    current();
}

std::optional<int> Ladder::patience() const {
    return has_stronger() ? std::optional(choices_[rung_].patience) : std::nullopt;
}

Attempt* Ladder::current() {
    if (!attempt_) {
        rung_ = 0;
        story_.clear();
        build();
    }
    return attempt_.get();
}

// Where exact factors fail, nothing else will do better. Where ILUT fails on a matrix that is known to be
// singular, there is probably no solution, and an expensive LU would only delay the diagnosis.
bool Ladder::has_stronger() const {
    if (stale_) return true;
    if (rung_ + 1 >= choices_.size()) return false;
    const Precond kind = choices_[rung_].precond;
    return kind != Precond::lu && !(kind == Precond::ilut && !deficiency_.empty());
}

Attempt* Ladder::climb(int iterations) {
    story_ += fmt::format("{} stalled after {} iterations; ", name_of(choices_[rung_].precond), iterations);
    if (!std::exchange(stale_, false)) ++rung_;  // a stale one is first analysed afresh
    attempt_.reset();
    build();
    return attempt_.get();
}

void Ladder::build() {
    const Stopwatch stopwatch;
    const bool has_an_iterate = rung_ > 0;
    for (; rung_ < choices_.size(); ++rung_) {
        const Choice& choice = choices_[rung_];
        std::string flaw;
        try {
            A_.matrix.comm().collectively(
                [&] { attempt_ = std::make_unique<Attempt>(A_, diagonal_, choice, options_); });
            flaw = attempt_->flaw();
            deficiency_ = attempt_->deficiency();
            last_tried_ = choice.precond;
        } catch (const Error& error) {
            attempt_.reset();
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
    seconds_ += stopwatch.seconds();
}

void Ladder::describe(Result& result) const {
    result.preconditioner = name_of(last_tried_);
    result.choice = story_;
    if (attempt_) {
        attempt_->describe(result);
        result.choice += result.preconditioner;
        if (rung_ > 0 && choices_[rung_ - 1].single_precision && last_tried_ == Precond::amg)
            result.choice += " in double precision";
        if (choices_[rung_].matching) result.choice += " after matching";
        if (options_.precond == Precond::automatic)
            result.choice += fmt::format(", since {}", choices_[rung_].reason);
    } else {
        result.choice.resize(story_.size() - 2);
        if (!result.converged()) result.explanation = result.choice + "; try another --precond";
    }
    if (deficiency_.empty()) return;
    if (result.converged())
        result.warnings.push_back(deficiency_);
    else
        result.explanation = deficiency_;
}

double Ladder::take_seconds() { return std::exchange(seconds_, 0); }

}  // namespace krylith
