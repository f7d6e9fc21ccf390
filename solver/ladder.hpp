#pragma once

#include <memory>
#include <optional>

#include "solver/attempt.hpp"
#include "solver/policy/escalation.hpp"
#include "solver/policy/refresh_policy.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {

// Builds and refreshes what the policies decide on, one attempt at a time. A solver that has climbed stays up
// until it analyses afresh. What was made for earlier values counts as a rung below the same thing made anew.
// Every call that builds is collective.
class Ladder {
public:
    Ladder(CheckedMatrix& A, const Settings& options, const Callbacks& callbacks)
        : A_(A), options_(options), callbacks_(callbacks) {}

    // The attempt in use, built if need be, and ready for A or for the transpose given. Null if none can be.
    Attempt* current(DistributedMatrix<double>* transposed);
    // Gives up the one in use, which spent `iterations` in vain, for the next that can be built.
    Attempt* climb(int iterations, DistributedMatrix<double>* transposed);
    Attempt* built() const { return attempt_.get(); }
    // Forgets the analysis.
    void reset() { attempt_.reset(); }
    // After A's values have changed.
    void update(Reuse reuse);

    // How long the attempt in use may go on, in a solve that must gain `digits`.
    IterationLimit limit(double digits) const;
    // Takes note of how it did, and says whether to climb.
    bool should_climb(const AttemptOutcome& outcome);

    bool has_stronger() const { return is_trying_cg() || has_stronger_preconditioner(); }
    // Never Method::automatic.
    Method method() const { return in_force_.method == Method::automatic ? Method::gmres : in_force_.method; }
    // CG was not asked for, so GMRES follows it under the same preconditioner.
    bool is_trying_cg() const { return in_force_.method == Method::cg && options_.method != Method::cg; }
    // Whether the attempt in use has solved a system with the present values, or is the last there is.
    bool is_proven() const { return attempt_ && is_proven_; }
    bool is_exact() const { return escalation_.current()->is_exact; }
    // Whether those factors are of the present values, and of a matrix with an inverse.
    bool has_exact_inverse() const {
        return is_exact() && reused() != Reuse::preconditioner && !escalation_.singularity().is_found;
    }
    Reuse reused() const { return refresh_policy_.reused(); }
    // How often it has analysed or pivoted anew, which is a sign that A has changed much.
    int upheavals() const { return upheavals_; }
    std::optional<GraphShape> shape() const { return facts_ ? facts_->shape : std::nullopt; }
    const Escalation& escalation() const { return escalation_; }
    // Adds what was tried.
    void describe(Result& result) const;
    // For other work that counts as building.
    template <class Work>
    auto timed(const Work& work) {
        const Timing timing(seconds_);
        return work();
    }
    // The time spent building since the last call.
    double take_seconds();

private:
    bool uses_callers() const { return callbacks_.precondition && options_.is_automatic(); }
    bool has_stronger_preconditioner() const {
        return reused() != Reuse::nothing || escalation_.has_stronger();
    }
    std::vector<Choice> plan();
    void give_up_cg();
    Problem<double> problem() const;
    void build(DistributedMatrix<double>* transposed);
    bool refresh();

    CheckedMatrix& A_;
    const Settings& options_;
    const Callbacks& callbacks_;
    Settings in_force_;                 // the options at the last build, with the Krylov method chosen
    std::optional<MatrixFacts> facts_;  // of the values that were last planned for
    Escalation escalation_;
    RefreshPolicy refresh_policy_;
    std::unique_ptr<Attempt> attempt_;
    bool is_proven_ = false;
    int upheavals_ = 0;
    double seconds_ = 0;
};

// What the policy needs to know, of which it leaves out what these options do not depend on. The pattern is
// not looked at again if it has `earlier` facts. Collective.
MatrixFacts facts_of(CheckedMatrix& A, const Settings& options, const MatrixFacts* earlier = nullptr);
// Whether CG should be tried first, with a choice that may use it. Collective.
bool suits_cg(CheckedMatrix& A, const MatrixFacts& facts, const Settings& options);

}  // namespace krylith
