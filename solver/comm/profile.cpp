#include "solver/comm/profile.hpp"

#include <utility>

namespace krylith {

void Profile::enable(const Device& device) {
    constexpr std::size_t between_waits = 2048;
    phases_.reserve(between_waits);
    while (markers_.size() < between_waits) markers_.emplace_back(device, true);
}

void Profile::start() {
    if (markers_.empty()) return;
    running_ = true;
    phases_.assign(1, Phase::other);
    markers_[0].place();
}

void Profile::stop() {
    if (!std::exchange(running_, false)) return;
    enter(Phase::other);
    add_up();
}

Phase Profile::enter(Phase phase) {
    if (phases_.size() == markers_.size()) add_up();
    const Phase left = phases_.back();
    markers_[phases_.size()].place();
    phases_.push_back(phase);
    return left;
}

void Profile::add_up() {
    const std::size_t last = phases_.size() - 1;
    markers_[last].wait();
    for (std::size_t k = 0; k < last; ++k)
        spent.seconds[static_cast<int>(phases_[k])] += markers_[k + 1].seconds_since(markers_[k]);
    std::swap(markers_[0], markers_[last]);
    phases_.erase(phases_.begin(), phases_.end() - 1);
}

}  // namespace krylith
