#include <map>
#include <sstream>

#include <fcntl.h>

#include "io/descriptor.hpp"
#include "tests/drivers/program.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using Row = std::map<std::string, std::string>;

using Bench = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Bench, each_device(), device_name);

// By "name problem".
std::map<std::string, Row> rows_of_csv(const std::string& text) {
    std::istringstream lines(text);
    std::vector<std::string> header;
    std::map<std::string, Row> rows;
    for (std::string line; std::getline(lines, line);) {
        std::istringstream fields(line + ",");
        std::vector<std::string> values;
        for (std::string field; std::getline(fields, field, ',');) values.push_back(field);
        if (header.empty()) {
            header = values;
            continue;
        }
        EXPECT_EQ(values.size(), header.size()) << line;
        for (std::size_t k = 0; k < values.size(); ++k)
            rows[values[0] + " " + values[1]][header.at(k)] = values[k];
    }
    return rows;
}

TEST_P(Bench, WritesARowForEachNameAndProblem) {
    const ScratchFolder folder;
    const std::string where = on_gpu() ? "gpu" : "cpu";
    const Reply reply = run_program(
        {"bench",  "--skip",    "dense",  "--skip",     "sequence",  "--skip", "repeat",
         "--skip", "columns",   "--skip", "transposed", "--problem", "bratu",  "--sizes",
         "3,50",   "--repeats", "1",      "--device",   where,       "--csv",  folder.path("rows.csv")});
    ASSERT_EQ(reply.status, 0) << reply.err;
    auto rows = rows_of_csv(folder.read("rows.csv"));
    EXPECT_THAT(reply.out, testing::ContainsRegex("cells +54:([0-9]+) .* [1-9][0-9]* solved"));
    EXPECT_EQ(rows.size(), 5 + 2 * (9 + (on_gpu() ? 1 : 0) + (world().size() > 1 ? 1 : 0)));
    EXPECT_EQ(rows["fixed bratu:50"]["iterations"], "300");
    EXPECT_NEAR(std::stod(rows["fixed bratu:50"]["relative_residual"]), 1.67e-2, 1e-4);
    EXPECT_LE(std::stod(rows["solve bratu:3"]["relative_residual"]), 1e-8);
    EXPECT_EQ(rows["solve bratu:3"]["device"], where);
    // Two operations for each of the 156425 entries.
    Row& matvec = rows["matvec bratu:50"];
    EXPECT_NEAR(std::stod(matvec["gflop_per_s"]) * std::stod(matvec["ms"]) * 1e6, 2 * 156425, 10);
}

TEST_P(Bench, FollowsANewtonSequence) {
    const ScratchFolder folder;
    const Reply reply = run_program({"bench", "sequence", "repeat", "columns", "transposed", "--problem",
                                     "bratu:4", "--repeats", "1", "--device", on_gpu() ? "gpu" : "cpu",
                                     "--csv", folder.path("rows.csv")});
    ASSERT_EQ(reply.status, 0) << reply.err;
    auto rows = rows_of_csv(folder.read("rows.csv"));
    for (const char* name : {"sequence bratu:4", "repeat bratu:4", "columns bratu:4", "transposed bratu:4"}) {
        EXPECT_EQ(rows[name]["status"], "converged");
        EXPECT_GT(std::stod(rows[name]["solve_ms"]), 0);
    }
}

TEST_P(Bench, TimesAFirstSolveAndAStepOnFiles) {
    const ScratchFolder folder;
    const std::string with_b = folder.path("system.h5"), alone = folder.path("A.mtx");
    for (const std::string& file : {with_b, alone})
        ASSERT_EQ(run_program({"generate", "bratu:5", "-o", file}).status, 0);
    const Reply reply = run_program({"bench", "first", "step", "--matrix", with_b, "--matrix", alone,
                                     "--precond", "lu", "--repeats", "1", "--device",
                                     on_gpu() ? "gpu" : "cpu", "--csv", folder.path("rows.csv")});
    ASSERT_EQ(reply.status, 0) << reply.err;
    auto rows = rows_of_csv(folder.read("rows.csv"));
    EXPECT_EQ(rows.size(), 4);
    for (const std::string& name : {"first " + with_b, "step " + with_b, "first " + alone, "step " + alone}) {
        Row& row = rows[name];
        EXPECT_EQ(row["status"], "converged");
        EXPECT_EQ(row["iterations"], "1");  // the first step's factors would need more
        EXPECT_LE(std::stod(row["backward_error"]), 1e-12);
        EXPECT_GT(std::stod(row["fill"]), 1);
        EXPECT_NEAR((std::stod(row["setup_ms"]) + std::stod(row["solve_ms"])) / std::stod(row["ms"]), 1,
                    1e-4);
    }
    expect_refused({"bench", "first", "--matrix", folder.path("absent.mtx")}, 2, "absent.mtx");
    expect_refused({"bench", "first", "--matrix", alone, "--csv", alone}, 2, "would overwrite a matrix");
}

TEST(BenchCsv, HoldsThisRunsRowsOnce) {
    const ScratchFolder folder;
    const auto run = [&](const char* names, const std::string& csv) {
        const Reply reply = run_program(
            {"bench", names, "--problem", "bratu:2", "--device", "cpu", "--repeats", "1", "--csv", csv});
        EXPECT_EQ(reply.status, 0) << reply.err;
    };
    run("matvec-cusparse", folder.write("rows.csv", "older"));
    EXPECT_THAT(folder.read("rows.csv"), testing::MatchesRegex("name,[^\n]*\n"));

    // An open descriptor, as /dev/stdout is, cannot be rewritten.
    const io::Descriptor stream(open(folder.write("stream", "").c_str(), O_WRONLY));
    run("dot,update", "/dev/fd/" + std::to_string(stream.number()));
    EXPECT_THAT(folder.read("stream"), testing::MatchesRegex("name,[^\n]*\ndot,[^\n]*\nupdate,[^\n]*\n"));
}

TEST(BenchCsv, OutlivesAMistakeInTheArguments) {
    const ScratchFolder folder;
    const std::string csv = folder.write("rows.csv", "older");
    expect_refused({"bench", "copy", "dot", "--problem", "bratu:2,bratuu:2", "--csv", csv}, 2, "'bratuu'");
    expect_refused({"bench", "dot", "--problem", "bratu", "--sizes", "2,0", "--csv", csv}, 2, "'bratu:0'");
    expect_refused({"bench", "copy", "solve", "--reproducible", "--precond", "amg", "--csv", csv}, 2,
                   "not reproducible");
    expect_refused({"bench", "dot", "--problem", "diffusive:3000000", "--csv", csv}, 2, "64-bit");
    EXPECT_EQ(folder.read("rows.csv"), "older");
    expect_refused({"bench", "copy", "--csv", folder.path("absent/rows.csv")}, 3, "there is no folder");
}

TEST(BenchUsage, ListsAndRefuses) {
    EXPECT_THAT(run_program({"bench", "--list"}).out, HasSubstr("matvec-cusparse"));
    expect_refused({"bench", "fastest"}, 2, "no benchmark named 'fastest'");
    expect_refused({"bench", "matvec-cusparse", "--skip", "matvec"}, 2, "--skip leaves no benchmark");
    expect_refused({"bench", "--repeats", "0"}, 2, "--repeats");
}

}  // namespace
}  // namespace krylith::test
