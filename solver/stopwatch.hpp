#pragma once

#include <chrono>

namespace krylith {

// Nothing that a result depends on reads a clock.
class Stopwatch {
public:
    double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

// Adds its own lifetime to a total, even if an exception ends it.
class Timing {
public:
    explicit Timing(double& total_seconds) : total_seconds_(total_seconds) {}
    Timing(const Timing&) = delete;
    Timing& operator=(const Timing&) = delete;
    ~Timing() { total_seconds_ += stopwatch_.seconds(); }

private:
    double& total_seconds_;
    Stopwatch stopwatch_;
};

}  // namespace krylith
