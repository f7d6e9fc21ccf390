#pragma once

#include <string>
#include <vector>

#include "drivers/cli/matrix_facts.hpp"
#include "drivers/cli/solve_report.hpp"
#include "kernels/hardware.hpp"
#include "solver/comm/placement.hpp"
#include "solver/forecast.hpp"

// The documents of docs/report.md. A number that is not finite becomes null.
namespace krylith::cli {

struct Inspection {
    std::string name;
    double read_seconds = 0;
    int right_hand_sides = 0;
    MatrixFacts facts;
    std::optional<Forecast> forecast;  // of a square matrix
    std::string device;
};

struct TransportCheck {
    std::string name, verdict, detail;  // "works", "unavailable" or "failed"
};

// The CPU and the GPUs are those of the root's node.
struct Hardware {
    CpuInfo cpu;
    GpuSurvey survey;
    std::vector<std::vector<KernelOccupancy>> kernels;  // for each GPU
    bool cuda_aware_mpi = false;
    std::vector<RankPlace> places;
    std::vector<int> threads;  // for each rank
    std::vector<TransportCheck> transports;
};

std::string to_json(const SolveRequest& request, const SolveReport& report);
std::string to_json(const Inspection& inspection);
std::string to_json(const Hardware& hardware);

}  // namespace krylith::cli
