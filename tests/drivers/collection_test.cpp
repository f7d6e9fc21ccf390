#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

#include "tests/drivers/program.hpp"

// How many third-party systems are solved, and that no success is false. The counts are
// docs/performance.md's.
namespace krylith::test {
namespace {

namespace fs = std::filesystem;

using Collection = SolveCommand;
INSTANTIATE_TEST_SUITE_P(, Collection, each_device(), device_name);

// |b - A x| / |b| for b = A x_true, by plain loops.
double residual_of(const std::string& matrix, const std::vector<double>& x) {
    const RowBlock A = io::read_system(world(), matrix).A;
    double residual = 0, rhs = 0;
    for (Index i = 0; i < A.rows(); ++i) {
        double b = 0, product = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            b += A.value[p] * (1 + std::sin(A.column[p]) / 2);
            product += A.value[p] * x[A.column[p]];
        }
        residual += (b - product) * (b - product);
        rhs += b * b;
    }
    return std::sqrt(world().sum(residual) / world().sum(rhs));
}

// The collection's matrices that PETSc's GMRES with Jacobi does or does not solve.
std::vector<std::string> collection(bool solved) {
    std::ifstream index(outside_data("matrices/INDEX.tsv"));
    std::vector<std::string> paths;
    std::ptrdiff_t verdict = -1;
    for (std::string line; std::getline(index, line);) {
        std::istringstream words(line);
        const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
        if (verdict < 0)
            verdict = std::ranges::find(fields, "petsc_jacobi") - fields.begin();
        else if ((fields.at(verdict) == "solved") == solved)
            paths.push_back(outside_data("matrices/" + fields[0] + ".mtx.gz"));
    }
    return paths;
}

TEST_P(Collection, SolvesWhatPetscSolvesWithJacobi) {
    const std::vector<std::string> paths = collection(true);
    if (paths.empty()) GTEST_SKIP() << "the matrix collection is absent";
    EXPECT_EQ(paths.size(), 13);
    for (const std::string& path : paths) {
        SCOPED_TRACE(path);
        const Json report = solve({path, "--precond", "jacobi", "--rtol", "1e-8"});
        EXPECT_LE(residual_of(path, solution(report.at("rows"))), 1e-8);
    }
}

TEST_P(Collection, NeverClaimsFalseSuccessOnTheRest) {
    const std::vector<std::string> paths = collection(false);
    if (paths.empty() || world().size() > 1) GTEST_SKIP() << "takes the matrix collection, and one rank";
    EXPECT_EQ(paths.size(), 27);
    for (const std::string& path : paths) {
        SCOPED_TRACE(path);
        const int status = run_program(command({path, "--precond", "jacobi", "--max-iters", "2000"})).status;
        const Json report = Json::parse(folder.read("report.json"));
        const double residual = residual_of(path, solution(report.at("rows")));
        EXPECT_EQ(status, residual <= 1e-8 ? 0 : 1);
        EXPECT_EQ(report.at("status") == "converged", status == 0);
        EXPECT_NEAR(report.at("relative_residual"), residual, 1e-3 * residual + 1e-12);
    }
}

std::vector<std::string> whole_collection() {
    std::vector<std::string> paths = collection(true);
    for (const std::string& path : collection(false)) paths.push_back(path);
    return paths;
}

TEST_P(Collection, SolvesTheCollectionWithNoOptions) {
    const std::vector<std::string> paths = whole_collection();
    if (paths.empty()) GTEST_SKIP() << "the matrix collection is absent";
    int accurate = 0, estimated = 0, own_right_hand_sides = 0;
    for (const std::string& path : paths) {
        SCOPED_TRACE(path);
        const Json report = solve({path});
        EXPECT_LE(residual_of(path, solution(report.at("rows"))), 1e-8);
        const double error = report.at("relative_error");
        accurate += error < 1e-4 ? 1 : 0;
        EXPECT_EQ(report.at("warnings").empty(), error < 1e-4);
        estimated += report.at("error_estimate") >= error / 100 ? 1 : 0;

        const fs::path b =
            outside_data("matrices/rhs") / (fs::path(path).stem().stem().string() + "_b.mtx.gz");
        if (!fs::exists(b)) continue;
        EXPECT_EQ(solve({path, "--rhs", b, "--validate"}).at("validation").at("passed"), true);
        ++own_right_hand_sides;
    }
    EXPECT_GE(accurate, 39);
    EXPECT_EQ(estimated, 40);
    EXPECT_EQ(own_right_hand_sides, 7);
    if (world().is_root()) std::cout << accurate << " accurate, " << estimated << " estimated\n";
}

TEST_P(Collection, SolvesWhatSimulatorsWroteWithNoOptions) {
    const fs::path real = outside_data("field/real");
    if (!fs::exists(real) || (world().size() != 1 && world().size() != 4))
        GTEST_SKIP() << "takes the simulators' systems, and one rank or four";
    for (const char* name : {"idaes_moving_bed.mtx.gz", "microgrid.mtx.gz", "openfoam_dambreak_p_rgh.h5",
                             "opm_spe9.h5", "stcqp1_kkt.mtx.gz", "wang4.mtx.gz"}) {
        SCOPED_TRACE(name);
        const fs::path b = real / (fs::path(name).stem().stem().string() + "_b.txt.gz");
        const Json report = solve(fs::exists(b) ? Args{real / name, "--rhs", b} : Args{real / name});
        EXPECT_LE(report.at("relative_residual"), 1e-8);
    }
}

TEST_P(Collection, NamedPreconditionersSolveMostOfTheCollection) {
    const std::vector<std::string> paths = whole_collection();
    if (paths.empty() || (world().size() != 1 && world().size() != 4))
        GTEST_SKIP() << "takes the matrix collection, and one rank or four";
    const auto solved_by = [&](const std::string& precond) {
        int solved = 0;
        for (const std::string& path : paths) {
            SCOPED_TRACE(path);
            const int status = run_program(command({path, "--precond", precond, "--max-iters", "2000",
                                                    "--estimate-error=off"}))
                                   .status;
            const Json report = Json::parse(folder.read("report.json"));
            EXPECT_EQ(status, residual_of(path, solution(report.at("rows"))) <= 1e-8 ? 0 : 1);
            EXPECT_EQ(report.at("preconditioner"), precond);
            EXPECT_TRUE(precond == "amg" || report.at("fill") <= 5);
            solved += status == 0 ? 1 : 0;
        }
        if (world().is_root()) std::cout << precond << " solves " << solved << "\n";
        return solved;
    };
    EXPECT_GE(solved_by("ilut"), 39);
    if (world().size() == 1) {
        EXPECT_GE(solved_by("ilu0"), 32);
        EXPECT_GE(solved_by("amg"), 31);
    }
}

}  // namespace
}  // namespace krylith::test
