#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/files.hpp"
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

// Runs `solve` on the test's device, with its outputs in a scratch folder.
class SolveCommand : public OnEachDevice {
protected:
    Args command(Args args) const {
        args.insert(args.begin(),
                    {"solve", "--device", on_gpu() ? "gpu" : "cpu", "--gather-ranks", gathers ? "on" : "off",
                     "--report", folder.path("report.json"), "-o", folder.path("x.mtx")});
        return args;
    }
    // Returns the report.
    Json solve(const Args& args, int status = 0) {
        reply = run_program(command(args));
        EXPECT_EQ(reply.status, status) << reply.out << reply.err;
        Json report = Json::parse(folder.read("report.json"));
        EXPECT_EQ(report.at("solving_ranks"), gathers ? 1 : world().size());
        return report;
    }
    std::vector<double> solution(GlobalIndex rows, int column = 0) const {
        const Partition partition = Partition::even(world(), rows);
        return whole(
            io::read_vectors(world(), folder.path("x.mtx"), io::Role::solution, partition, "")[column]);
    }

    bool gathers = false;  // ranks that share a GPU are to work as if each had its own
    ScratchFolder folder;
    Reply reply;
};

// Matrix Market text for a small matrix, and for vectors.
std::string matrix_text(const Dense& rows);
std::string vectors_text(const Dense& columns);

}  // namespace krylith::test
