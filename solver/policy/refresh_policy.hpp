#pragma once

#include <optional>

#include <krylith/options.hpp>

namespace krylith {

// How one right-hand side fared under one preconditioner.
struct AttemptOutcome {
    int iterations = 0;
    double digits = 0;               // powers of ten that the residual fell by
    bool is_unfinished = false;      // there is more to gain, and iterations are left to gain it in
    bool at_rounding_level = false;  // no method could do much better
    bool needs_help = false;         // a stronger preconditioner might mend what went wrong
    bool has_failed = false;
};

// What to keep when the values change. It counts in iterations, and never reads a clock: something old is
// made again once the iterations lost to it have cost as much as that would.
class RefreshPolicy {
public:
    // After an analysis, with what a refresh would cost.
    void note_analysed(double refresh_cost);
    void note_refreshed();
    void observe(const AttemptOutcome& outcome);

    // What to keep for the next values, where the caller has asked for that. Whatever is kept counts as in
    // use until one of the notes above.
    Reuse choose(Reuse asked);
    // What is in use that was made for earlier values.
    Reuse reused() const { return reused_; }
    // Whether the caller chose that.
    bool was_told() const { return was_told_; }
    // The iterations after which a solve that must gain `digits` is better off without that.
    std::optional<int> allowance(double digits, int max_iters) const;
    // Whether a solve that ended so should go on with that made anew.
    bool should_renew(const AttemptOutcome& outcome) const;

private:
    // The rate of convergence while something was new, and the iterations lost to its age since.
    class Ledger {
    public:
        explicit Ledger(double cost = 0) : cost_(cost) {}

        void note_new(int iterations, double digits);
        void note_old(int iterations, double digits);
        bool has_rate() const { return digits_ > 0; }
        double expected(double digits) const;
        double cost() const { return cost_; }
        bool is_overdue() const { return lost_ > cost_; }

    private:
        double cost_;
        double iterations_ = 0, digits_ = 0;
        double lost_ = 0;
    };

    Reuse advise();

    Ledger analysis_, numbers_;
    Reuse reused_ = Reuse::nothing;
    bool was_told_ = false;    // what to keep
    bool has_failed_ = false;  // in the latest solve
    int updates_kept_ = 0;
    // Where keeping does not outlast one update, it is tried ever more rarely.
    int pause_ = 0, pause_left_ = 0;
};

}  // namespace krylith
