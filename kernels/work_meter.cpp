#include "kernels/work_meter.hpp"

#include <utility>

namespace krylith {
namespace {

thread_local WorkMeter* innermost_meter = nullptr;

}  // namespace

WorkMeter::WorkMeter(const Device& device) : device_(device), outer_(std::exchange(innermost_meter, this)) {}

WorkMeter::~WorkMeter() { innermost_meter = outer_; }

void count_work(const Device& device, double bytes, double flops) {
    for (WorkMeter* meter = innermost_meter; meter != nullptr; meter = meter->outer_)
        if (meter->device_.is_same_as(device))
            meter->total_ = {meter->total_.bytes + bytes, meter->total_.flops + flops};
}

}  // namespace krylith
