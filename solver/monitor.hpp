#pragma once

#include <exception>
#include <functional>
#include <span>
#include <vector>

#include <krylith/result.hpp>

namespace krylith {

inline constexpr int longest_cycle = 10000;  // iterations

// Called on every rank between cycles, with the best x so far, on the device, and the history that led to it.
using IterateObserver = std::function<void(std::span<const double> x, const std::vector<double>& history)>;

// Keeps a solve's history, and passes it on to the monitor.
class Recorder {
public:
    Recorder(const Monitor& monitor, double b_norm, std::vector<double>& history)
        : monitor_(monitor), b_norm_(b_norm > 0 ? b_norm : 1), history_(history) {}

    // False once this rank's monitor has asked to stop.
    bool estimated(double residual) {
        history_.push_back(residual / b_norm_);
        if (!monitor_ || stop_) return !stop_;
        try {
            stop_ = !monitor_({static_cast<int>(history_.size()) - 1, history_.back()});
        } catch (...) {  // Within a cycle the other ranks could not hear of it.
            failure_ = std::current_exception();
            stop_ = true;
        }
        return !stop_;
    }
    void recomputed(int iteration, double residual) {
        // Room for the longest cycle, so that nothing is allocated within it.
        if (history_.capacity() <= iteration + std::size_t{longest_cycle})
            history_.reserve(2 * (iteration + std::size_t{longest_cycle}));
        history_.resize(iteration + std::size_t{1});
        history_.back() = residual / b_norm_;
    }
    // On this rank. Throws what the monitor threw.
    bool asked_to_stop() const {
        if (failure_) std::rethrow_exception(failure_);
        return stop_;
    }
    const std::vector<double>& history() const { return history_; }

    IterateObserver on_best_iterate;

private:
    const Monitor& monitor_;
    double b_norm_;
    std::vector<double>& history_;
    bool stop_ = false;
    std::exception_ptr failure_;
};

}  // namespace krylith
