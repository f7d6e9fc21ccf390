#include <chrono>
#include <cmath>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "drivers/cli/cli.hpp"
#include "drivers/cli/signal_trap.hpp"
#include "kernels/hardware.hpp"
#include "tests/drivers/program.hpp"

namespace krylith::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const Dense small{{4, 1, 0}, {2, 5, 1}, {0, -1, 3}};
const std::vector<double> small_b{6, 15, 7}, small_x{1, 2, 3};

auto is_near(const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(1e-7), values);
}

class Solve : public SolveCommand {
protected:
    std::string matrix(const Dense& rows) const { return folder.write("A.mtx", matrix_text(rows)); }
    std::string vectors(const std::string& name, const Dense& columns) const {
        return folder.write(name + ".mtx", vectors_text(columns));
    }
};
INSTANTIATE_TEST_SUITE_P(, Solve, each_device(), device_name);

TEST_P(Solve, GatheredRanksValidateAndWriteAsOthersDo) {
    gathers = true;
    const Json report = solve({matrix(small), "--rhs", vectors("b", {small_b, small_b}), "--validate",
                               "--checkpoint", folder.path("saved.h5")});
    EXPECT_THAT(solution(3, 1), is_near(small_x));
    EXPECT_EQ(report.at("ranks"), world().size());
    EXPECT_EQ(reply.out.find("gathered onto 1") != std::string::npos, world().size() > 1);
    solve({matrix({{1, 1}, {1, 1}}), "--rhs", vectors("b", {{1, 2}})}, 1);
}

TEST_P(Solve, WritesTheSolutionAndAFullReport) {
    const Json report = solve({"--flexible", matrix(small), "--rhs", vectors("b", {small_b}),
                               "--precond=Jacobi", "--block-size", "1", "--rtol", "1", "--rtol", "1D-10"});
    EXPECT_THAT(solution(3), is_near(small_x));
    EXPECT_THAT(reply.out, HasSubstr("converged after"));
    EXPECT_EQ(reply.err, "");

    const Json wanted{{"krylith_format", 1},
                      {"status", "converged"},
                      {"rows", 3},
                      {"entries", 7},
                      {"ranks", world().size()},
                      {"device", on_gpu() ? "gpu" : "cpu"},
                      {"preconditioner", "jacobi"},
                      {"resumed_from_iteration", 0},
                      {"block_size", 1},
                      {"warnings", Json::array()}};
    for (const auto& [key, value] : wanted.items()) EXPECT_EQ(report.at(key), value) << key;
    for (const char* key : {"version", "fill", "threads", "explanation", "ranks_share_gpu"})
        EXPECT_TRUE(report.contains(key)) << key;
    for (const char* key : {"read", "setup", "solve", "write"})
        EXPECT_GT(report.at("seconds").at(key), 0) << key;
    EXPECT_LE(report.at("relative_residual"), 1e-10);
    EXPECT_LE(report.at("backward_error"), 1e-12);
    EXPECT_EQ(report.at("history").size(), report.at("iterations").get<std::size_t>() + 1);
    EXPECT_EQ(report.at("gpu").is_string(), on_gpu());
    EXPECT_EQ(report.at("transport") == "none", world().size() == 1);
    EXPECT_GT(report.at("peak_device_bytes"), 0);
    EXPECT_EQ(report.at("options").at("rtol"), 1e-10);
    EXPECT_EQ(report.at("options").at("backward_tol"), 1e-10 / 100);
    EXPECT_EQ(report.at("options").at("flexible"), "on");
    EXPECT_FALSE(report.contains("relative_error"));
    EXPECT_EQ(solve({"--flexible", "Off", matrix(small)}).at("options").at("flexible"), "off");
}

// Release 0.1 wrote the sample for the same solve. Its lu-memory was 8 by default.
TEST_P(Solve, ReportKeepsTheKeysAndTypesOfFormat1) {
    const Json report = solve({project_file("data/reacting.mtx"), "--precond", "amg", "--lu-memory", "8",
                               "--validate", "--reference", project_file("data/reacting_x.mtx")});
    const Json sample =
        Json::parse(std::ifstream(project_file("tests/drivers/samples/format_1.report.json"))).flatten();
    for (const auto& [path, value] : sample.items()) {
        if (testing::Value(path, testing::ContainsRegex("/[1-9]"))) continue;  // a list's length may differ
        const Json::json_pointer key(path);
        ASSERT_TRUE(report.contains(key)) << path;
        if (value.is_null()) continue;
        EXPECT_STREQ(report.at(key).type_name(), value.type_name()) << path;
    }
}

TEST_P(Solve, TakesTheTransposeInEveryStep) {
    const std::string A = matrix(small), b = vectors("b", {{8, 8, 11}, {4, 1, 0}});
    for (const Args& flag : {Args{"--transpose"}, Args{"--transpose", "conjugate"}, Args{"--transpose=On"}}) {
        Args args = flag;
        args.insert(args.end(), {A, "--rhs", b, "--validate"});
        EXPECT_EQ(solve(args).at("options").at("transpose"), flag.size() > 1 ? "conjugate" : "on");
        EXPECT_THAT(solution(3), is_near(small_x));
        EXPECT_THAT(solution(3, 1), is_near({1, 0, 0}));
    }
    EXPECT_LT(solve({A, "--transpose"}).at("relative_error"), 1e-12);
    EXPECT_THAT(reply.out, HasSubstr("b = A^T x_true"));

    const std::string saved = folder.path("saved.h5");
    solve({A, "--rhs", b, "--checkpoint", saved});
    expect_refused(command({A, "--rhs", b, "--checkpoint", saved, "--transpose"}), 2, "cannot resume");
}

TEST_P(Solve, ReportsTheInertiaOfASymmetricMatrixAlone) {
    EXPECT_EQ(solve({matrix({{2, 0, 1}, {0, 3, 1}, {1, 1, 0}}), "--precond", "lu"}).at("inertia"),
              Json({2, 1, 0}));
    EXPECT_EQ(solve({matrix({{-1, 1}, {1, -1}}), "--precond", "lu"}).at("inertia"), Json({0, 1, 1}));
    EXPECT_FALSE(solve({matrix(small), "--precond", "lu"}).contains("inertia"));
}

TEST_P(Solve, TakesTheOptionsOfAPart) {
    const Json plain = solve({"--problem", "bratu:40", "--precond", "amg"});
    const Json tuned = solve({"--problem", "bratu:40", "--precond", "amg", "--amg.smoother", "Chebyshev",
                              "--amg.smoother.degree=4", "--amg.strength", "0.3"});
    EXPECT_LT(tuned.at("iterations"), plain.at("iterations"));
    EXPECT_EQ(tuned.at("options").at("amg.smoother"), "chebyshev");
    EXPECT_EQ(tuned.at("options").at("amg.smoother.degree"), 4);
    EXPECT_EQ(plain.at("options").at("amg.strength"), 0.25);
    EXPECT_EQ(solve({"--problem", "bratu:40", "--precond", "chebyshev"}).at("preconditioner"), "chebyshev");
    expect_refused(command({"--problem", "bratu:4", "--amg.smoother", "f"}), 2,
                   "--amg.smoother takes one of jacobi|");
}

TEST_P(Solve, IgnoresTheLibrarysEnvironmentVariable) {
    setenv("KRYLITH_OPTIONS", "--precond none", 1);
    const Json report = solve({matrix(small)});
    unsetenv("KRYLITH_OPTIONS");
    EXPECT_EQ(report.at("preconditioner"), "lu");
}

TEST_P(Solve, MakesUpARightHandSideAndSaysSo) {
    const Json report = solve({project_file("data/reacting.mtx"), "--validate"});
    EXPECT_THAT(reply.out, HasSubstr("x_true[i] = 1 + sin(i)/2"));
    EXPECT_LT(report.at("relative_error"), 1e-6);
    EXPECT_EQ(report.at("block_size"), 8);
    EXPECT_EQ(report.at("validation").at("passed"), true);
    EXPECT_LT(report.at("validation").at("difference").get<double>(), 1e-6);
    EXPECT_NEAR(solution(report.at("rows")).at(400), 1 + std::sin(400) / 2, 1e-5);
}

TEST_P(Solve, MatchesTheStoredSolutionFromAFileOrAGenerator) {
    const std::string stored = project_file("data/diffusive_x.mtx");
    EXPECT_LT(
        solve({project_file("data/diffusive.h5"), "--reference", stored}).at("reference").at("difference"),
        1e-7);
    EXPECT_EQ(solve({"--problem", "diffusive:8", "--reference", stored}).at("reference").at("passed"), true);
}

TEST_P(Solve, FailsOnADifferentReference) {
    Args args{matrix(small), "--rhs", vectors("b", {small_b}), "--reference",
              vectors("near", {{1, 2, 3.001}})};
    const Json report = solve(args, 1);
    EXPECT_EQ(report.at("status"), "converged");
    EXPECT_NEAR(report.at("reference").at("difference"), 0.001 / std::hypot(1, 2, 3.001), 1e-7);
    EXPECT_THAT(reply.out, HasSubstr("FAILED"));
    EXPECT_THAT(reply.out, testing::ContainsRegex("worst rows +row 3 is [23][.0-9]*, the reference 3.001"));
    args.insert(args.end(), {"--reference-tol", "1e-3"});
    solve(args, 0);
}

TEST_P(Solve, ReportsTheWorstOfSeveralRightHandSides) {
    const Args args{matrix(small),
                    "--rhs",
                    vectors("b", {{0, 0, 0}, small_b, {4, 2, 0}}),
                    "--x0",
                    vectors("x0", {{1, 0, 0}}),
                    "--validate"};
    const Json report = solve(args);
    EXPECT_THAT(solution(3, 0), is_near({0, 0, 0}));
    EXPECT_THAT(solution(3, 1), is_near(small_x));
    EXPECT_EQ(report.at("columns").at(2).at("iterations"), 0);
    EXPECT_EQ(report.at("iterations"), report.at("columns").at(1).at("iterations"));

    Args cut_short = args;
    cut_short.insert(cut_short.end(), {"--max-iters", "1", "--precond", "none"});
    const Json failed = solve(cut_short, 1);
    EXPECT_EQ(failed.at("status"), "max_iterations");
    EXPECT_EQ(failed.at("columns").at(0).at("status"), "converged");
    EXPECT_EQ(failed.at("relative_residual"), failed.at("columns").at(1).at("relative_residual"));
    EXPECT_EQ(failed.at("validation").at("passed"), false);
}

TEST_P(Solve, WritesTheBestIterateAndCanGoOnFromIt) {
    const std::string x = folder.path("x.h5");
    const Json first =
        solve({"--problem", "diffusive:6", "--precond", "jacobi", "--max-iters", "5", "-o", x}, 1);
    EXPECT_EQ(first.at("status"), "max_iterations");
    EXPECT_THAT(reply.out, HasSubstr("NOT SOLVED"));
    const Json second = solve({"--problem", "diffusive:6", "--x0", x, "-o", x});
    EXPECT_NEAR(second.at("history").at(0), first.at("relative_residual"), 1e-12);
    EXPECT_EQ(solve({"--problem", "diffusive:6", "--x0", x}).at("iterations"), 0);
}

TEST_P(Solve, ValidatesASingularSystem) {
    const std::string A = matrix({{1, -1}, {-1, 1}});
    const Json report = solve({A, "--rhs", vectors("b", {{1, 0}}), "--validate"}, 1);
    EXPECT_NE(report.at("status"), "converged");
    EXPECT_THAT(report.at("explanation"), HasSubstr("singular"));
    EXPECT_TRUE(std::isfinite(solution(2).at(0)));
    const Json consistent = solve({A, "--rhs", vectors("b", {{1, -1}}), "--validate"});
    EXPECT_THAT(consistent.at("validation").at("why_no_difference"), HasSubstr("singular"));
}

TEST_P(Solve, WarnsWhenTwoGoodSolutionsDiffer) {
    const Json report = solve({matrix({{1, 1}, {1, 1 + 1e-12}}), "--rhs", vectors("b", {{2, 2}}), "--x0",
                               vectors("x0", {{1, 1}}), "--validate"});
    EXPECT_GT(report.at("validation").at("difference"), 0.1);
    EXPECT_THAT(report.at("warnings").dump(), HasSubstr("ill-conditioned"));
    EXPECT_THAT(reply.err, HasSubstr("ill-conditioned"));
}

TEST_P(Solve, ReportStaysJsonWithOddNamesAndInfiniteFigures) {
    const Json report = solve({folder.write("\"caf\xe9\\.mtx", matrix_text({{1}})), "--rhs",
                               vectors("b", {{1e100}}), "--reference", vectors("tiny", {{1e-300}})},
                              1);
    EXPECT_THAT(report.at("matrix"), HasSubstr("\"caf\uFFFD\\.mtx"));
    EXPECT_TRUE(report.at("reference").at("difference").is_null());
}

// Presses Ctrl-C at the first sign of progress.
class Impatient : public std::stringbuf {
    int sync() override {
        if (!std::exchange(pressed_, true)) std::raise(SIGINT);
        return 0;
    }
    bool pressed_ = false;
};

TEST_P(Solve, StopsOnInterruptWithTheBestIterate) {
    Impatient user;
    std::ostringstream out;
    std::ostream err(&user);
    EXPECT_EQ(
        cli::run(world(), command({"--problem", "bratu:30", "--progress", "--precond", "none"}), out, err),
        1);
    const Json report = Json::parse(folder.read("report.json"));
    EXPECT_EQ(report.at("status"), "interrupted");
    EXPECT_LT(report.at("relative_residual"), 1);
    EXPECT_GT(solution(3721).at(3721 / 2), 0);
    EXPECT_EQ(user.str().starts_with("\riteration"), world().is_root());
}

TEST(SignalTrap, YieldsToASecondSignalUnlessItIsAnEcho) {
    const auto press_twice = [](int milliseconds) {
        const cli::SignalTrap trap;
        std::raise(SIGINT);
        std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
        std::raise(SIGINT);
        return trap.sprung();
    };
    EXPECT_TRUE(press_twice(0));
    const pid_t child = fork();
    if (child == 0) _exit(press_twice(1100) ? 0 : 1);
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(WIFSIGNALED(status));
}

TEST_P(Solve, TriesNoFurtherRightHandSideAfterAnInterrupt) {
    Impatient user;
    std::ostringstream out;
    std::ostream err(&user);
    const Args args = command({matrix(small), "--rhs", vectors("b", {small_b, small_b}), "--progress"});
    EXPECT_EQ(cli::run(world(), args, out, err), 1);
    const Json report = Json::parse(folder.read("report.json"));
    EXPECT_EQ(report.at("status"), "interrupted");
    EXPECT_TRUE(report.at("columns").at(1).at("relative_residual").is_null());
    EXPECT_THAT(report.dump(), testing::AllOf(HasSubstr(R"("partition":"rows")"),
                                              testing::Not(HasSubstr(R"("choice":"")"))));
    EXPECT_THAT(solution(3, 1), is_near({0, 0, 0}));
}

TEST_P(Solve, MultigridSolvesEveryGeneratedProblemInFewIterations) {
    for (const std::string problem : {"diffusive:18", "convective:18", "reacting:9", "bratu:40",
                                      "anisotropic:18", "jumps:18", "neumann:18", "unstructured:75"}) {
        SCOPED_TRACE(problem);
        const Json report = solve({"--problem", problem, "--backward-tol", "0"});
        EXPECT_THAT(report.at("choice"), testing::StartsWith("amg, since"));
        EXPECT_LE(report.at("iterations"), 20);
        EXPECT_EQ(report.at("levels").at(0).at("rows"), report.at("rows"));
        EXPECT_THAT(report.at("operator_complexity").get<double>(),
                    testing::AllOf(testing::Gt(1.1), testing::Lt(5)));
    }
    for (const char* method : {"cg", "bicgstab"})
        EXPECT_LE(
            solve({"--problem", "neumann:18", "--method", method, "--backward-tol", "0"}).at("iterations"),
            20);
}

TEST(SolveInput, BadSystemsAreRefusedAndDestroyNothing) {
    const ScratchFolder folder;
    const std::string A = folder.write("A.mtx", matrix_text(small)), x = folder.write("x.mtx", "precious");
    const auto refused = [&](Args args, const std::string& cause) {
        args.insert(args.begin(), {"solve", "-o", x});
        expect_refused(args, 2, cause);
    };
    refused({folder.path("absent.mtx")}, "absent.mtx");
    refused({folder.write("bad.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n0 2 1\n")},
            "bad.mtx:4");
    refused({folder.write("wide.mtx", matrix_text({{1, 2, 3}, {4, 5, 6}}))},
            "wide.mtx: the matrix is 2 by 3, not square");
    refused({folder.write("empty.mtx", matrix_text({}))}, "0 by 0");
    refused({A, "--rhs", folder.write("short.mtx", vectors_text({{1, 2}}))}, "--rhs");
    const std::string two = folder.write("two.mtx", vectors_text({small_x, small_x}));
    refused({A, "--x0", two}, "2 vectors for 1 right-hand side; check --x0");
    refused({A, "--reference", two}, "check --reference");
    refused({A, "--block-size", "2"}, "block");
    EXPECT_EQ(folder.read("x.mtx"), "precious");
}

TEST(SolveInput, AnOutputIsNeverAnInputByAnyPath) {
    const ScratchFolder folder;
    const std::string A = folder.write("A.mtx", matrix_text(small)),
                      b = folder.write("b.mtx", vectors_text({small_b}));
    if (world().is_root()) {
        fs::create_symlink("A.mtx", folder.path("soft.mtx"));
        fs::create_hard_link(A, folder.path("hard.mtx"));
        fs::create_directory_symlink(".", folder.path("here"));
        fs::create_symlink("new.mtx", folder.path("dangling.json"));
    }
    for (const char* option : {"-o", "--report"}) {
        for (const char* name : {"A.mtx", "soft.mtx", "hard.mtx", "here/A.mtx"})
            expect_refused({"solve", A, option, folder.path(name)}, 2, "same file as the matrix");
        expect_refused({"solve", A, "--rhs", b, option, b}, 2, "same file as the right-hand side");
        expect_refused({"solve", A, "--reference", b, option, b}, 2, "same file as the reference");
    }
    for (const char* name : {"here/new.mtx", "dangling.json"})
        expect_refused({"solve", A, "-o", folder.path("new.mtx"), "--report", folder.path(name)}, 2,
                       "same file as the solution");
    const std::string system = folder.path("system.h5");
    EXPECT_EQ(run_program({"convert", A, system}).status, 0);
    expect_refused({"solve", system + ":/A", "-o", system}, 2, "same file as the matrix");
    EXPECT_EQ(folder.read("A.mtx"), matrix_text(small));
}

TEST(SolveInput, MachineFailuresComeBeforeReading) {
    const ScratchFolder folder;
    const std::string absent = folder.path("absent.mtx");
    expect_refused({"solve", absent, "-o", folder.path("nowhere/x.mtx")}, 3, "nowhere");
    expect_refused({"solve", absent, "--report", folder.path("nowhere/r.json")}, 3, "nowhere");
    const bool has_gpu = !survey_gpus().gpus.empty();
    expect_refused({"solve", absent, "--device", "gpu"}, has_gpu ? 2 : 3, has_gpu ? "absent.mtx" : "GPU");
}

}  // namespace
}  // namespace krylith::test
