#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "drivers/batch/job_list.hpp"
#include "drivers/batch/printable.hpp"
#include "io/files.hpp"
#include "solver/reference/reference.hpp"
#include "tests/drivers/program.hpp"

// Jobs side by side, kills and signals need processes of their own: see batch_processes.py.
namespace krylith::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

Args names_in(const std::string& text) {
    Args names;
    for (const batch::Job& job : batch::parse_job_list("jobs", text))
        names.push_back(fmt::format("{}: {}{}", job.line, job.name, job.fault));
    return names;
}

std::string refusal_of(const std::string& text) {
    return error_of([&] { names_in(text); }).what();
}

std::string utf16(const std::string& ascii, bool little) {
    std::string text = little ? "\xFF\xFE" : "\xFE\xFF";
    for (const char c : ascii) text += little ? std::string{c, '\0'} : std::string{'\0', c};
    return text;
}

TEST(JobList, ReadsTheSameHoweverItWasSaved) {
    const std::string windows = "\r\nA.mtx --rhs \"b #1.mtx\"\r\nB#2.h5\r\n";
    for (const std::string& text :
         Args{"\nA.mtx --rhs 'b #1.mtx'\nB#2.h5", windows, "\uFEFF" + windows, utf16(windows, true),
              utf16(windows, false), windows + "\x1A", "\rA.mtx --rhs 'b #1.mtx'\rB#2.h5\r",
              "# don't\n\tA.mtx\t--rhs\u00A0'b #1.mtx'  # it's \"b\n\uFEFFB#2.h5 #\n\n",
              "Krylith_Format = 1\nsolve A.mtx --rhs 'b #1.mtx'\n..\\bin\\krylith.exe solve B#2.h5"})
        EXPECT_THAT(names_in(text), ElementsAre("2: A.mtx --rhs \"b #1.mtx\"", "3: \"B#2.h5\"")) << text;
    EXPECT_THAT(names_in("A\nA\nA '#2'"), ElementsAre("1: A", "2: A #2", "3: A \"#2\""));
}

TEST(JobList, BlamesABadLineAlone) {
    EXPECT_THAT(
        names_in("'A.mtx\nA.mtx \\\nA.mtx \u2013o x\n\u201CA\u201D\nmpirun krylith\nkrylith bench\nA"),
        ElementsAre(HasSubstr("quote"), HasSubstr("backslash"), HasSubstr("typographic dash"),
                    HasSubstr("typographic quote"), HasSubstr("cannot start mpirun"),
                    HasSubstr("not 'krylith bench'"), "7: A"));
}

TEST(JobList, RefusesWhatIsNoListOrTooLarge) {
    EXPECT_THAT(refusal_of("#\nkrylith_format 2\nA"), HasSubstr("jobs:2: the list has krylith_format 2"));
    EXPECT_THAT(refusal_of("krylith_format one\nA"), HasSubstr("must read 'krylith_format 1'"));
    EXPECT_THAT(refusal_of("# nothing\n"), HasSubstr("no job"));
    EXPECT_THAT(refusal_of(matrix_text({{1}})), HasSubstr("a matrix, not a job list"));
    EXPECT_THAT(refusal_of(utf16("A.mtx", true).substr(2)), HasSubstr("UTF-16 with no byte-order mark"));
    EXPECT_THAT(refusal_of(utf16("A.mtx", true) + "x"), HasSubstr("UTF-16 text is damaged"));
    std::string many;
    for (std::size_t k = 0; k <= batch::most_jobs; ++k) many += "A\n";
    EXPECT_THAT(refusal_of(many), HasSubstr("jobs:100001: a list holds at most"));
    EXPECT_THAT(refusal_of(std::string(batch::most_line_bytes + 1, 'A')), HasSubstr("at most 16000 bytes"));
}

TEST(Printable, KeepsUtf8AndSpellsOutTheRest) {
    EXPECT_EQ(batch::printable("\u00E9\u20AC\U0001F600"), "\u00E9\u20AC\U0001F600");
    EXPECT_EQ(batch::printable("\n\xE9 \xC0\x80 \xED\xA0\x80 \xEF\xBF\xBF \xF4\x90\x80\x80 \xE2\x82"),
              R"(\x0a\xe9 \xc0\x80 \xed\xa0\x80 \xef\xbf\xbf \xf4\x90\x80\x80 \xe2\x82)");
}

class Batch : public testing::Test {
protected:
    Batch() {
        folder.write("A.mtx", matrix);
        folder.write("b.mtx", vectors_text({{6, 15, 7}}));
    }
    Args command(const std::string& list, Args args = {}) const {
        args.insert(args.begin(), {"batch", folder.write("jobs", list)});
        return args;
    }
    std::string run(const std::string& list, int status, const Args& args = {}) const {
        const Reply reply = run_program(command(list, args));
        EXPECT_EQ(reply.status, status) << reply.out << reply.err;
        return reply.out;
    }
    // The numbers of the lines that ran, in order.
    static std::vector<int> lines_run(const std::string& out) {
        std::vector<int> lines;
        const std::string mark = " s  line ";
        for (std::size_t at = out.find(mark); at != std::string::npos; at = out.find(mark, at + 1))
            lines.push_back(std::stoi(out.substr(at + mark.size())));
        return lines;
    }

    const std::string matrix = matrix_text({{4, 1, 0}, {2, 5, 1}, {0, -1, 3}});
    ScratchFolder folder;
};

TEST_F(Batch, AnAnswerDoesNotDependOnEarlierJobs) {
    const std::string job = "--problem convective:5 --precond ilut --partition graph -o ";
    run(job + "first.mtx\nA.mtx --rtol 0.1 --method bicgstab\nabsent.mtx\n" + job + ".\\last.mtx", 2);
    EXPECT_THAT(folder.read("first.mtx"), HasSubstr("125 1"));
    EXPECT_EQ(folder.read("first.mtx"), folder.read("last.mtx"));
}

TEST_F(Batch, AMismatchNamesTheWorstRowsEverywhere) {
    Dense identity(8, std::vector<double>(8));
    for (int i = 0; i < 8; ++i) identity[i][i] = 1;
    const std::vector<double> zeros(8);
    folder.write("I.mtx", matrix_text(identity));
    folder.write("zeros.mtx", vectors_text({zeros, zeros}));
    folder.write("x.mtx", vectors_text({zeros, {1, 7, 3, 0, -7, 2, 4, 8}}));
    const std::string out = run("I.mtx --rhs zeros.mtx --reference x.mtx --report r.json", 1,
                                {"--junit", folder.path("junit.xml")});
    for (const std::string& text : {out, folder.read("junit.xml")})
        EXPECT_THAT(text,
                    HasSubstr("by 1.00e+00, with 1e-06 allowed; row 8 of column 2 is 0, the reference 8"));
    const Json report = Json::parse(folder.read("r.json"));
    std::vector<int> rows;
    for (const Json& row : report.at("reference").at("worst_rows")) rows.push_back(row.at("row"));
    EXPECT_THAT(rows, ElementsAre(8, 2, 5, 7, 3));
    EXPECT_EQ(report.at("reference").at("worst_rows").at(2),
              Json({{"row", 5}, {"column", 2}, {"value", 0}, {"reference", -7}}));
}

TEST_F(Batch, DestroysNoFile) {
    for (const char* name : {"kept.mtx", "meant.mtx"}) folder.write(name, matrix);
    if (world().is_root()) fs::create_symlink("kept.mtx", folder.path("link.mtx"));
    const std::string list =
        "A.mtx -o x.mtx\nA.mtx -o ./x.mtx\nA.mtx -o link.mtx\nkept.mtx\nA.mtx --report jobs\n"
        "meant.mtx --bogus\nA.mtx -o meant.mtx\nA.mtx --report /dev/null\nA.mtx --report /dev/null\n"
        "C:\\A.mtx\n";
    const std::string out = run(list, 2);
    EXPECT_THAT(out, ContainsRegex("jobs:1: [^\n]*same file as the solution of line 2"));
    EXPECT_THAT(out, ContainsRegex("jobs:3: [^\n]*same file as the matrix of line 4"));
    EXPECT_THAT(out, ContainsRegex("jobs:5: [^\n]*same file as the job list"));
    EXPECT_THAT(out, ContainsRegex("jobs:10: [^\n]*Windows drive"));
    EXPECT_THAT(out, HasSubstr("10 jobs: 3 passed, 0 failed, 7 errors"));
    EXPECT_FALSE(fs::exists(folder.path("x.mtx")));
    EXPECT_EQ(folder.read("jobs"), list);

    for (const char* option : {"--junit", "--state"}) {
        expect_refused(command("A.mtx", {option, folder.path("jobs")}), 2, "same file as the job list");
        expect_refused(command("A.mtx", {option, folder.path("A.mtx")}), 2, "the matrix of line 1");
        expect_refused(command("A.mtx", {option, folder.path("none/file")}), 3, "there is no folder");
    }
    expect_refused(command("A.mtx", {"--state", folder.path("kept.mtx")}), 2, "not a batch's state file");
    expect_refused(command("A.mtx", {"--ranks-per-job", "7"}), 2, "does not divide");
    for (const char* name : {"A.mtx", "kept.mtx", "meant.mtx"}) EXPECT_EQ(folder.read(name), matrix);
}

TEST_F(Batch, ResumeRunsOnlyEditedJobsAndErrors) {
    const std::string failing = "A.mtx --max-iters 0\n";
    EXPECT_THAT(lines_run(run("late.mtx\nA.mtx\nA.mtx --rtol 1e-3\n" + failing, 2, {"--resume"})),
                ElementsAre(1, 2, 3, 4));
    folder.write("late.mtx", matrix);
    const std::string edited = "late.mtx\n\nsolve  A.mtx # moved\nA.mtx --rtol 1e-4\n" + failing + "A.mtx";
    const std::string out = run(edited, 1, {"--resume"});
    EXPECT_THAT(lines_run(out), ElementsAre(4, 6, 1));
    EXPECT_THAT(out, HasSubstr("5 jobs: 4 passed, 1 failed, 0 errors; 2 from an earlier run"));
    EXPECT_THAT(lines_run(run(edited, 1, {"--resume"})), ElementsAre());
    EXPECT_THAT(lines_run(run(edited, 1)), ElementsAre(1, 3, 4, 5, 6));
}

TEST_F(Batch, ResumesFromFormat1CutAnywhere) {
    const auto sample = [](const std::string& name) {
        std::ostringstream text;
        text << std::ifstream(project_file("tests/drivers/samples/" + name)).rdbuf();
        return text.str();
    };
    const std::string list = sample("format_1.jobs"), state = sample("format_1.jobs.state");
    folder.write("jobs.state", state);
    const std::string out = run(list, 1, {"--resume"});
    EXPECT_THAT(lines_run(out), ElementsAre(6, 5));  // The kill came during line 5.
    EXPECT_THAT(out, ContainsRegex("3 +converged +0 +3 +1.25e-16 +0.250 +A.mtx --rhs b.mtx"));
    EXPECT_THAT(out, HasSubstr("jobs:4: max_iterations: the limit was reached"));

    for (std::size_t kept = state.find('\n') + 1; kept < state.size(); kept += 97) {
        folder.write("jobs.state", state.substr(0, kept));
        EXPECT_THAT(run(list, 1, {"--resume"}), HasSubstr("4 jobs: 3 passed, 1 failed, 0 errors"));
        EXPECT_THAT(lines_run(run(list, 1, {"--resume"})), ElementsAre());
    }
    folder.write("jobs.state", "krylith_batch_state 2\n");
    expect_refused(command(list, {"--resume"}), 2, "has format 2");
    EXPECT_EQ(folder.read("jobs.state"), "krylith_batch_state 2\n");
}

TEST_F(Batch, MakesReferencesWithEigenAlone) {
    folder.write("singular.mtx", matrix_text({{1, 1}, {1, 1}}));
    const std::string system = "A.mtx --rhs b.mtx --reference x.mtx";
    const std::string out = run(system + " --max-iters 0 -o y.mtx\n" + system +
                                    "\nA.mtx\nsingular.mtx --reference s.mtx\nb.mtx --reference b.mtx",
                                2, {"--make-references"});
    EXPECT_THAT(lines_run(out), ElementsAre(1, 4, 5));
    EXPECT_THAT(out, HasSubstr("gives no reference: the matrix is singular"));
    EXPECT_FALSE(fs::exists(folder.path("y.mtx")));
    const Partition rows = Partition::even(world(), 3);
    EXPECT_THAT(whole(io::read_vectors(world(), folder.path("x.mtx"), io::Role::solution, rows, "").values),
                testing::Pointwise(testing::DoubleNear(1e-14), std::vector<double>{1, 2, 3}));
    for (const std::string& other : {std::string("A.mtx --reference x.mtx"), system + " --transpose"})
        EXPECT_THAT(run(fmt::format("{}\n{}", system, other), 2, {"--make-references"}),
                    HasSubstr("same file as the reference of line 2"));
    run(system, 0);
}

TEST_F(Batch, TheStoredReferencesAreEigens) {
    if (world().size() > 1) GTEST_SKIP() << "one rank count is enough";
    fs::copy(project_file("data"), folder.path("data"));
    Args references;
    for (const auto& file : fs::directory_iterator(folder.path("data")))
        if (file.path().string().ends_with("_x.mtx")) references.push_back(file.path().filename());
    ASSERT_FALSE(references.empty());
    for (const std::string& name : references) fs::remove(folder.path("data/" + name));
    ASSERT_EQ(run_program({"batch", folder.path("data/regression.jobs"), "--make-references"}).status, 0);
    const auto values = [](const std::string& path) {
        io::Contents held = io::read_contents(world(), path);
        return (held.x ? held.x : held.b).value_or(Vectors()).values;
    };
    for (const std::string& name : references) {
        const std::vector<double> made = values(folder.path("data/" + name));
        const std::vector<double> stored = values(project_file("data/" + name));
        ASSERT_FALSE(made.empty());
        ASSERT_EQ(made.size(), stored.size());
        EXPECT_LT(reference::relative_difference(world(), made, stored), 1e-11) << name;
    }
}

}  // namespace
}  // namespace krylith::test
