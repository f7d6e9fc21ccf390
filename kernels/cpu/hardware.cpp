#include "kernels/hardware.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <utility>

namespace krylith {

CpuInfo describe_cpu() {
    CpuInfo cpu;
    std::set<std::pair<std::string, std::string>> cores;
    std::string socket, flags;
    std::ifstream cpuinfo("/proc/cpuinfo");
    for (std::string line; std::getline(cpuinfo, line);) {
        const std::size_t colon = line.find(": ");
        if (colon == std::string::npos) continue;
        const std::string value = line.substr(colon + 2);
        if (line.starts_with("processor")) ++cpu.hardware_threads;
        if (line.starts_with("model name")) cpu.name = value;
        if (line.starts_with("cpu MHz"))
            cpu.clock_hz = std::max(cpu.clock_hz, 1e6 * std::atof(value.c_str()));
        if (line.starts_with("physical id")) socket = value;
        if (line.starts_with("core id")) cores.emplace(socket, value);
        if (line.starts_with("flags") || line.starts_with("Features")) flags = " " + value + " ";
    }
    cpu.cores = cores.empty() ? cpu.hardware_threads : static_cast<int>(cores.size());

    const auto has = [&](const std::string& flag) {
        return flags.find(" " + flag + " ") != std::string::npos;
    };
    for (const char* flag : {"sse2", "avx", "avx2", "fma", "avx512f", "asimd", "sve"})
        if (has(flag)) cpu.vector_features.emplace_back(flag);
    const int lanes = has("avx512f") ? 8 : has("avx") ? 4 : 2;
    const int flops_per_lane = has("fma") || has("asimd") ? 2 : 1;
    cpu.peak_double_flops = cpu.cores * cpu.clock_hz * 2 * lanes * flops_per_lane;
    return cpu;
}

#ifndef KRYLITH_HAS_CUDA
GpuSurvey survey_gpus(bool) { return {{}, "this build of Krylith was made without CUDA"}; }
std::vector<KernelOccupancy> kernel_occupancy(int) { return {}; }
#endif

}  // namespace krylith
