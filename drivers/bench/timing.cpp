#include <algorithm>

#include "drivers/bench/benchmarks.hpp"
#include "solver/stopwatch.hpp"

namespace krylith::bench {

Measurement timed(const Setting& setting, const std::function<void()>& work) {
    const auto& [comm, device, request, system] = setting;
    device.wait();
    comm.agree();
    const WorkMeter meter(device);
    const Stopwatch stopwatch;
    work();
    device.wait();
    const double seconds = stopwatch.seconds();
    return {comm.max(seconds), {comm.sum(meter.total().bytes), comm.sum(meter.total().flops)}};
}

Measurement best_of(const Setting& setting, const std::function<Measurement()>& run) {
    Measurement best = run();
    double spent = best.seconds;
    for (int repeat = 1; repeat < setting.request.repeats && spent < setting.request.max_seconds; ++repeat) {
        Measurement next = run();
        spent += next.seconds;
        if (next.seconds < best.seconds) best = std::move(next);
    }
    return best;
}

Measurement time_kernel(const Setting& setting, const std::function<void()>& kernel) {
    timed(setting, kernel);  // loads the code and touches the memory
    const int calls = static_cast<int>(std::clamp(0.02 / timed(setting, kernel).seconds, 1.0, 1000.0));
    const Measurement batch = best_of(setting, [&] {
        return timed(setting, [&] {
            for (int call = 0; call < calls; ++call) kernel();
        });
    });
    return {batch.seconds / calls, {batch.work.bytes / calls, batch.work.flops / calls}};
}

}  // namespace krylith::bench
