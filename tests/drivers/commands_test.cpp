#include "drivers/cli/commands.hpp"

#include <sstream>

#include "drivers/cli/cli.hpp"
#include "drivers/problems/problems.hpp"
#include "io/files.hpp"
#include "kernels/hardware.hpp"
#include "solver/option_table.hpp"
#include "tests/drivers/program.hpp"

namespace krylith::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

Json json_from(const Args& args) {
    const Reply reply = run_program(args);
    EXPECT_EQ(reply.status, 0) << reply.err;
    return Json::parse(reply.out);
}

TEST(Usage, HelpAndVersionSucceed) {
    EXPECT_THAT(run_program({"--version"}).out, ContainsRegex("^krylith [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
    const Reply help = run_program({"--help"});
    EXPECT_EQ(help.status, 0);
    for (const char* command : {"solve", "batch", "convert", "inspect", "generate", "devices", "bench"}) {
        EXPECT_THAT(help.out, HasSubstr(command));
        const Reply reply = run_program({command, "--help"});
        EXPECT_EQ(reply.status, 0);
        EXPECT_THAT(reply.out, HasSubstr("Example"));
    }
    const std::string solve_help = run_program({"solve", "-h"}).out;
    for (const OptionSpec& spec : option_table())
        EXPECT_EQ(solve_help.find("--" + spec.name) == std::string::npos, spec.is_library_only) << spec.name;
}

TEST(Usage, MistakesAreNamed) {
    expect_refused({}, 2, "no command");
    expect_refused({"slove", "A.mtx"}, 2, "'slove' is not a command");
    expect_refused({"solve"}, 2, "a matrix file or --problem");
    expect_refused({"inspect", "A.mtx", "--problem", "bratu:2"}, 2, "a matrix file or --problem");
    expect_refused({"solve", "A.mtx", "B.mtx"}, 2, "B.mtx");
    expect_refused({"solve", "--problem", "bratu:2", "--tolerance", "1"}, 2, "--tolerance");
    expect_refused({"--verbose"}, 2, "'--verbose' is not a command");
    expect_refused({"solve", "A.mtx", "--rhs"}, 2, "--rhs");
    expect_refused({"solve", "A.mtx", "--rhs", ""}, 2, "--rhs: the name is empty");
    expect_refused({"solve", "A.mtx", "--rtol", "-1"}, 2, "--rtol takes a number");
    expect_refused({"solve", "A.mtx", "--reference", "x.mtx", "--reference-tol", "nan"}, 2,
                   "--reference-tol takes a number");
    expect_refused({"solve", "A.mtx", "--reference-tol", "1e-3"}, 2, "--reference-tol requires --reference");
    expect_refused({"solve", "A.mtx", "--precond", "magic"}, 2, "block-jacobi");
    expect_refused({"solve", "A.mtx", "--layout", "coo"}, 2, "csr or csc");
    expect_refused({"convert", "A.mtx"}, 2, "OUT");
    expect_refused({"generate", "bratu:2"}, 2, "--output");
}

TEST(Usage, AnOptionIsNeverTakenForAFile) {
    expect_refused({"solve", "A.mtx", "--report", "--validate"}, 2, "--report: the name is missing before");
    expect_refused({"solve", "A.mtx", "--checkpoint", "--reference=x.mtx"}, 2, "missing before --reference");
    expect_refused({"solve", "A.mtx", "--rhs", "-o", "x.mtx"}, 2, "missing before -o");
    expect_refused({"batch", "jobs", "--junit", "--resume"}, 2, "missing before --resume");
    const cli::Request odd = cli::parse_command_line(Args{"solve", "MATRIX", "--rhs", "-b.mtx"});
    EXPECT_EQ(std::get<cli::SolveRequest>(odd).rhs, "-b.mtx");
}

TEST(Usage, NothingAfterAnEqualsSignIsRefused) {
    expect_refused({"bench", "--list", "--csv=", "dot"}, 2, "the value is missing after --csv=");
    expect_refused({"solve", "--problem", "bratu:2", "--reproducible="}, 2, "missing after --reproducible=");
}

TEST(Usage, NumbersAreDecimal) {
    const auto bench = std::get<bench::Request>(cli::parse_command_line(
        Args{"bench", "--sizes", "050, 080,100", "--repeats", "+010", "--max-seconds", "1D2"}));
    EXPECT_THAT(bench.sizes, testing::ElementsAre(50, 80, 100));
    EXPECT_EQ(bench.repeats, 10);
    EXPECT_EQ(bench.max_seconds, 100);
    const cli::Request batch = cli::parse_command_line(Args{"batch", "jobs", "--ranks-per-job", "016"});
    EXPECT_EQ(std::get<cli::BatchRequest>(batch).ranks_per_job, 16);
    expect_refused({"bench", "--max-seconds", "nan"}, 2, "--max-seconds takes a number");
}

TEST(Usage, AnUnwritableStandardOutputIsAMachineFailure) {
    std::ostream broken(nullptr);
    std::ostringstream err;
    EXPECT_EQ(cli::run(world(), Args{"--version"}, broken, err), 3);
}

TEST(Generate, WritesTheSystemOrSaysWhatItLeftOut) {
    const ScratchFolder folder;
    const System made = generate_problem(world(), "reacting:2");
    const Reply whole_system = run_program({"generate", "reacting:2", "-o", folder.path("s.h5")});
    EXPECT_EQ(whole_system.status, 0);
    EXPECT_THAT(whole_system.out, Not(HasSubstr("left out")));
    const System read = io::read_system(world(), folder.path("s.h5"));
    EXPECT_EQ(dense(read.A), dense(made.A));
    EXPECT_EQ(whole(read.b.value_or(Vectors{}).values), whole(made.b.value_or(Vectors{}).values));

    const Reply matrix_alone = run_program({"generate", "reacting:2", "-o", folder.path("s.mtx")});
    EXPECT_EQ(matrix_alone.status, 0);
    EXPECT_THAT(matrix_alone.out, HasSubstr("left out the vectors b"));
    expect_refused({"generate", "plasma:2", "-o", folder.path("t.h5")}, 2, "plasma");
    expect_refused({"generate", "bratu:2", "-o", folder.path("absent/t.h5")}, 3, "absent");
}

TEST(Convert, KeepsARectangularMatrixAndVectorsExactly) {
    const ScratchFolder folder;
    const auto there_and_back = [&](const std::string& text) {
        EXPECT_EQ(run_program({"convert", folder.write("in.mtx", text), folder.path("middle.h5")}).status, 0);
        EXPECT_EQ(run_program({"convert", folder.path("middle.h5"), folder.path("out.mtx")}).status, 0);
        return io::read_contents(world(), folder.path("out.mtx"));
    };
    const Dense matrix{{0.1, 0, -3e200}, {0, 1.0 / 3, 0}};
    EXPECT_EQ(dense(there_and_back(matrix_text(matrix)).A.value_or(RowBlock{})), matrix);

    const std::vector vector{0.1, 1.0 / 3, 0.0};
    there_and_back(vectors_text({vector}));
    const Partition rows = Partition::even(world(), 3);
    EXPECT_EQ(whole(io::read_vectors(world(), folder.path("out.mtx"), io::Role::rhs, rows, "")[0]), vector);
}

TEST(Convert, NeverOverwritesItsInput) {
    const ScratchFolder folder;
    const std::string text = matrix_text({{1}});
    expect_refused({"convert", folder.write("A.mtx", text), folder.path("./A.mtx")}, 2,
                   "same file as the input");
    EXPECT_EQ(folder.read("A.mtx"), text);
}

TEST(Inspect, CountsEverythingInASquareMatrix) {
    const ScratchFolder folder;
    const std::string path =
        folder.write("A.mtx",
                     "%%MatrixMarket matrix coordinate real general\n5 5 9\n"
                     "1 1 4\n1 5 2\n5 1 2\n1 2 -0.5\n2 1 0.25\n2 4 0\n3 3 0\n4 2 0\n5 2 -100\n");
    const Json facts = json_from({"inspect", path, "--json"});
    const Json wanted = Json::parse(R"({
        "rows": 5, "columns": 5, "entries": 9, "stored_zeros": 3, "row_lengths": {"min": 1, "max": 3},
        "empty_rows": 2, "empty_columns": 2, "zero_diagonals": 4, "block_size": 1, "right_hand_sides": 0,
        "magnitudes": {"min": 0.25, "max": 100}, "row_maxima": {"min": 0.25, "max": 100},
        "column_maxima": {"min": 2, "max": 100}, "numerical_symmetry": 0.4})");
    for (const auto& [key, value] : wanted.items()) EXPECT_EQ(facts.at(key), value) << key;
    EXPECT_EQ(facts.at("structural_symmetry"), 6.0 / 7);
    EXPECT_THAT(run_program({"inspect", path}).out, ContainsRegex("pattern +unsymmetric; 85.7%"));
    EXPECT_THAT(run_program({"inspect", path}).out, ContainsRegex("values +unsymmetric; 40.0%"));
}

TEST(Inspect, TellsRoundingFromALackOfSymmetry) {
    const ScratchFolder folder;
    const auto values_with = [&](double lower) {
        return run_program({"inspect", folder.write("A.mtx", matrix_text({{4, 1}, {lower, 3}}))}).out;
    };
    EXPECT_THAT(values_with(1 + 1e-14), ContainsRegex("values +symmetric to about ten digits"));
    EXPECT_THAT(values_with(1 + 1e-6), ContainsRegex("values +unsymmetric"));
}

TEST(Inspect, TakesAWideMatrix) {
    const ScratchFolder folder;
    const std::string path = folder.write(
        "A.mtx", "%%MatrixMarket matrix coordinate real general\n3 5000000 3\n1 7 2\n3 7 -5\n3 5000000 1\n");
    const Json facts = json_from({"inspect", path, "--json"});
    EXPECT_EQ(facts.at("empty_columns"), 4999998);
    EXPECT_EQ(facts.at("empty_rows"), 1);
    EXPECT_EQ(facts.at("column_maxima"), Json({{"min", 1}, {"max", 5}}));
    EXPECT_FALSE(facts.contains("solve_bytes"));
    EXPECT_THAT(run_program({"inspect", path}).out, HasSubstr("3 by 5000000"));
}

TEST(Inspect, FindsTheFieldsThatASolveThenReports) {
    const ScratchFolder folder;
    Dense A(18, std::vector<double>(18));  // every third row binds the two before it
    Dense labels(1);
    for (int i = 0; i < 18; ++i) {
        labels[0].push_back(i % 3);
        if (i % 3 == 2) continue;
        A[i][i] = 1 + i;
        A[i][i / 3 * 3 + 2] = A[i / 3 * 3 + 2][i] = 1;
    }
    const std::string path = folder.write("A.mtx", matrix_text(A)), report = folder.path("report.json");
    EXPECT_EQ(json_from({"inspect", path, "--json"}).at("fields"), Json::parse(R"([
        {"rows": 12, "first_row": 1, "kind": "local"}, {"rows": 6, "first_row": 3, "kind": "constraint"}])"));
    EXPECT_THAT(run_program({"inspect", path}).out, HasSubstr("local, 12 rows; constraint, 6 rows"));

    const std::string hint = folder.write("fields.mtx", vectors_text(labels));
    EXPECT_EQ(
        run_program({"solve", path, "--precond", "fields", "--fields", hint, "--report", report}).status, 0);
    const Json solved = Json::parse(folder.read("report.json"));
    Json expected = Json::parse(R"([
        {"rows": 6, "first_row": 1, "kind": "local", "method": "jacobi"},
        {"rows": 6, "first_row": 2, "kind": "local", "method": "jacobi"},
        {"rows": 6, "first_row": 3, "kind": "constraint", "method": "jacobi"}])");
    if (solved.at("ranks") == 1 && solved.at("threads") == 1)
        expected[0]["method"] = expected[1]["method"] = "ilu0";
    EXPECT_EQ(solved.at("fields"), expected);
    expect_refused({"solve", "--problem", "diffusive:8", "--precond", "fields"}, 2, "found no fields");
    expect_refused({"solve", path, "--fields", hint, "-o", hint}, 2, "the fields");

    const std::string points = folder.write("points.mtx", vectors_text({labels[0], labels[0]}));
    EXPECT_EQ(run_program({"solve", path, "--coordinates", points}).status, 0);
    expect_refused({"solve", path, "--coordinates", points, "-o", points}, 2, "the coordinates");
    expect_refused({"solve", path, "--coordinates", folder.write("4.mtx", vectors_text(Dense(4, labels[0])))},
                   2, "a point has 1, 2 or 3");
}

TEST(Inspect, DescribesAGeneratedProblem) {
    const Json facts = json_from({"inspect", "--problem", "reacting:3", "--json"});
    EXPECT_EQ(facts.at("block_size"), 8);
    EXPECT_EQ(facts.at("structural_symmetry"), 1);
    EXPECT_LT(facts.at("numerical_symmetry"), 1);
    EXPECT_GT(facts.at("solve_bytes"), 216 * 30 * 8);
    EXPECT_EQ(facts.at("right_hand_sides"), 1);
    EXPECT_THAT(run_program({"inspect", "--problem", "reacting:3"}).out,
                testing::Not(HasSubstr("independent")));
}

TEST(Devices, ListsWhatThisMachineHas) {
    const GpuSurvey survey = survey_gpus();
    const Json hardware = json_from({"devices", "--json"});
    EXPECT_GE(hardware.at("cpu").at("cores"), 1);
    EXPECT_EQ(hardware.at("gpus").size(), survey.gpus.size());
    EXPECT_EQ(hardware.at("ranks").size(), world().size());
    EXPECT_EQ(hardware.at("ranks").at(0).at("gpu").is_null(), survey.gpus.empty());
    for (const Json& gpu : hardware.at("gpus")) {
        EXPECT_GT(gpu.at("peak_bytes_per_second"), 0);
        EXPECT_FALSE(gpu.at("kernels").empty());
    }
    const Reply reply = run_program({"devices"});
    EXPECT_EQ(reply.status, 0);
    EXPECT_THAT(reply.out, HasSubstr(survey.gpus.empty() ? "no GPU found" : survey.gpus[0].name));
}

}  // namespace
}  // namespace krylith::test
