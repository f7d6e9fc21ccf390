#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "solver/comm/communicator.hpp"
#include "solver/core/settings.hpp"

namespace krylith::bench {

struct Request {
    std::vector<std::string> names;  // all of them if empty
    std::vector<std::string> skip;
    std::vector<std::string> problems;  // NAME:SIZE, or NAME with `sizes`
    std::vector<int> sizes;             // each problem is run at each, in place of its own
    std::vector<std::string> matrices;  // files
    int repeats = 3;
    double max_seconds = 20;  // no further repeat of one benchmark starts after this
    std::string csv;
    bool list = false;
    Settings options;
};

// Prints a row as each benchmark finishes, on every rank. To be called inside Communicator::collectively.
void run(const Communicator& comm, const Request& request, std::ostream& out);

}  // namespace krylith::bench
