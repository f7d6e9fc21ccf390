#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "tests/support/support.hpp"

// The command line, run inside the test's own processes.
namespace krylith::test {

using Args = std::vector<std::string>;
using Json = nlohmann::json;

struct Reply {
    int status = 0;
    std::string out, err;  // the root's, on every rank
};

// Fails the test if the ranks' statuses differ, or a rank other than the root prints.
Reply run_program(const Args& args);

// Expects this status, and one line of error that holds `cause`.
void expect_refused(const Args& args, int status, const std::string& cause);

// Matrix Market text for a small matrix, and for vectors.
std::string matrix_text(const Dense& rows);
std::string vectors_text(const Dense& columns);

}  // namespace krylith::test
