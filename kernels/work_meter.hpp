#pragma once

#include "kernels/device.hpp"

namespace krylith {

// What kernels must move and compute at the least, by their own count.
struct Work {
    double bytes = 0;
    double flops = 0;
};

// A kernel states its work here, since only it knows which format it reads. Without a meter nothing is kept.
void count_work(const Device& device, double bytes, double flops);

// While it lives, adds up the work that this thread gives to one device. That is how `krylith bench` knows
// the bandwidth of a whole solve.
class WorkMeter {
public:
    explicit WorkMeter(const Device& device);
    ~WorkMeter();
    WorkMeter(const WorkMeter&) = delete;
    WorkMeter& operator=(const WorkMeter&) = delete;

    Work total() const { return total_; }

private:
    friend void count_work(const Device& device, double bytes, double flops);

    Device device_;
    WorkMeter* outer_;  // one that was already running
    Work total_;
};

}  // namespace krylith
