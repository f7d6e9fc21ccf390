#include <fstream>
#include <sstream>

#include "drivers/cli/cli.hpp"
#include "solver/comm/transport.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/matrix/intake.hpp"
#include "tests/drivers/program.hpp"
#include "tests/solver/grids.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

class Cluster : public SolveCommand {
protected:
    // On the root alone.
    Json solve_alone(const Args& args) const {
        std::ostringstream ignored;
        if (world().is_root()) cli::run(Communicator(), command(args), ignored, ignored);
        return Json::parse(folder.read("report.json"));
    }

    const std::string checkpoint = folder.path("progress");
};
INSTANTIATE_TEST_SUITE_P(, Cluster, each_device(), device_name);

TEST_P(Cluster, ReproducibleGivesTheBitsOfOneRank) {
    for (Args args : std::vector<Args>{{"convective:7", "--precond", "none"},
                                       {"bratu:5", "--precond", "jacobi", "--restart", "70"},
                                       {"reacting:3", "--precond", "block-jacobi", "--estimate-error"},
                                       {"unstructured:9", "--precond", "jacobi", "--method", "cg"},
                                       {"diffusive:4", "--precond", "none", "--method", "bicgstab"},
                                       {"reacting:3"}}) {
        args.insert(args.begin(), {"--reproducible", "--problem"});
        const Json alone = solve_alone(args);
        const std::string x = folder.read("x.mtx");
        const Json together = solve(args);
        EXPECT_TRUE(folder.read("x.mtx") == x) << args[2];
        for (const char* key : {"iterations", "history", "relative_residual", "error_estimate", "choice"})
            EXPECT_EQ(together.at(key), alone.at(key)) << args[2];
    }
    for (const std::string precond : {"ilu0", "ilut", "amg"})
        expect_refused(command({"absent.mtx", "--reproducible", "--precond", precond}), 2,
                       "precond " + precond);
}

TEST_P(Cluster, ReproducibleDoesNotDependOnThreadsAndLosesNoAccuracy) {
    if (on_gpu() || world().size() > 1) GTEST_SKIP() << "needs the cores of one rank";
    const RowBlock A = grid(90);
    const auto run = [&](int threads, bool reproducible) {
        LinearSolver solver(world(), Device::cpu(threads), A,
                            {.precond = Precond::none, .max_iters = 35, .reproducible = reproducible});
        return test::solve(solver, A.partition, known_solution(A.columns)).x;
    };
    EXPECT_NE(run(1, false), run(3, false));
    EXPECT_EQ(run(1, true), run(3, true));
    EXPECT_LT(relative_distance(run(1, true), run(1, false)), 1e-13);
}

TEST_P(Cluster, ExactSumsHoldAtAnyScaleAndThroughCancellation) {
    CheckedMatrix A = take_in(world(), device().reproducible(), upload(device(), rows_of(transport(3))));
    const auto held = [&](const std::vector<double>& x) {
        return to_device(device(), share_of(x, A.matrix.rows()).values);
    };
    for (const double scale : {0.0, 0x1p-1074, 1e-200, 1.0, 1e307})
        EXPECT_DOUBLE_EQ(length(A.matrix, held({3 * scale, 0, -4 * scale})), 5 * scale);
    EXPECT_GT(length(A.matrix, held({0, 0x1p-1074, 0})), 0);
    EXPECT_TRUE(std::isnan(length(A.matrix, held({1, NAN, 0}))));
    EXPECT_EQ(exact_dot(A.matrix, held({1e20, 3, -1e20}), held({1, 1, 1})), 3);
}

TEST_P(Cluster, ACheckpointResumesOnOtherRanksWithItsHistory) {
    const std::string A = folder.write("A.mtx", matrix_text(transport(60)));
    const std::string b = folder.write("b.mtx", vectors_text({known_solution(60), std::vector(60, 1.0)}));
    const Args args{A, "--rhs", b, "--precond", "none", "--restart", "10", "--checkpoint", checkpoint};
    Args limited = args;
    limited.insert(limited.end(), {"--max-iters", "20", "--checkpoint-every", "0"});
    const Json first = solve_alone(limited);
    EXPECT_EQ(first.at("resumed_from_iteration"), 0);
    EXPECT_EQ(solve(limited, 1).at("iterations"), 20);

    const Json resumed = solve(args);
    EXPECT_THAT(reply.out, HasSubstr("resuming from iteration 20"));
    EXPECT_EQ(resumed.at("resumed_from_iteration"), 20);
    const Json straight = solve({args.begin(), args.end() - 2});
    for (const int k : {0, 1}) {
        const Json& column = resumed.at("columns").at(k);
        EXPECT_EQ(column.at("iterations"), straight.at("columns").at(k).at("iterations"));
        EXPECT_EQ(column.at("history").size(), column.at("iterations").get<int>() + 1);
        EXPECT_EQ(column.at("history").at(7), first.at("columns").at(k).at("history").at(7));
    }
}

TEST_P(Cluster, ADamagedOrForeignCheckpointIsRefusedAndLeft) {
    const Args args{"--problem", "diffusive:6", "--precond", "none", "--checkpoint", checkpoint};
    solve(args);
    const std::string good = folder.read("progress");
    const auto expect_left = [&](const std::string& bytes, const Args& asked, const std::string& cause) {
        folder.write("progress", bytes);
        expect_refused(command(asked), 2, cause);
        EXPECT_TRUE(folder.read("progress") == bytes);
    };
    expect_left(good, {"--problem", "convective:6", "--checkpoint", checkpoint},
                "another matrix or right-hand side");
    expect_left("notes", args, "not a checkpoint");
    expect_left(good.substr(0, good.size() - 9), args, "cannot resume");
    for (const std::size_t place :
         {good.size() - 8, good.find("history") + 60, good.find("fingerprint") + 40}) {
        std::string flipped = good;
        flipped[place] ^= 1;
        expect_left(flipped, args, "cannot resume");
    }
    run_program({"generate", "diffusive:6", "-o", folder.path("system.h5")});
    expect_left(folder.read("system.h5"), args, "not a checkpoint");
    expect_refused(command({folder.path("system.h5"), "--checkpoint", folder.path("system.h5")}), 2,
                   "same file");
    expect_refused(command({"--problem", "bratu:2", "--checkpoint", folder.path("absent/progress")}), 3,
                   "absent");
}

TEST_P(Cluster, ResumesFromTheSampleOfFormat1) {
    std::ostringstream sample;
    sample
        << std::ifstream(project_file("tests/drivers/samples/format_1.checkpoint"), std::ios::binary).rdbuf();
    const Json report =
        solve({project_file("data/diffusive.h5"), "--reference", project_file("data/diffusive_x.mtx"),
               "--checkpoint", folder.write("progress", sample.str())});
    EXPECT_EQ(report.at("resumed_from_iteration"), 12);
}

TEST_P(Cluster, TheReportSplitsTimeAndCountsTraffic) {
    const Json report = solve({"--problem", "diffusive:12", "--precond", "block-jacobi", "--block-size", "2",
                               "--max-iters", "10", "--partition", "rows"},
                              1);
    double total = 0;
    for (const auto& [name, seconds] : report.at("phases").items()) {
        EXPECT_EQ(seconds > 0, world().size() > 1 || (name != "halo" && name != "reduction")) << name;
        total += seconds.get<double>();
    }
    EXPECT_EQ(report.at("phases").size(), 6);
    EXPECT_GT(total, 0);
    ASSERT_EQ(report.at("per_rank").size(), world().size());
    if (world().size() == 1 || world().size() > 12) return;
    const Json& first = report.at("per_rank").at(0);
    EXPECT_EQ(first.at("reductions"), 10);
    EXPECT_EQ(first.at("messages"), 11);  // to its one neighbour, in each iteration and for the check
    EXPECT_EQ(first.at("bytes"), 11 * 144 * 8);
}

TEST_P(Cluster, ANamedTransportIsUsedOrRefused) {
    if (!on_gpu() || world().size() == 1) GTEST_SKIP() << "needs several ranks with a GPU";
    const Json checked = Json::parse(run_program({"devices", "--check", "--json"}).out).at("transports");
    EXPECT_EQ(checked.at("staged").at("verdict"), "works");
    for (const auto& [name, check] : checked.items()) {
        const Args args{"--problem", "bratu:6", "--transport", name};
        if (check.at("verdict") == "works")
            EXPECT_EQ(solve(args).at("transport"), name);
        else
            expect_refused(command(args), 3, "transport " + name + " cannot be used");
    }
    EXPECT_EQ(checked.at(solve({"--problem", "bratu:6"}).at("transport").get<std::string>()).at("verdict"),
              "works");
}

TEST(Transports, AreCheckedWithARealExchange) {
    const Reply reply = run_program({"devices", "--check"});
    EXPECT_EQ(reply.status, 0);
    EXPECT_THAT(reply.out, HasSubstr(world().size() > 1 ? " works" : "run this under mpirun"));
}

}  // namespace
}  // namespace krylith::test
