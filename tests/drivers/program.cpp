#include "tests/drivers/program.hpp"

#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "drivers/cli/cli.hpp"

namespace krylith::test {

Reply run_program(const Args& args) {
    std::ostringstream out, err;
    const int status = cli::run(world(), args, out, err);
    Reply reply{status, out.str(), err.str()};
    EXPECT_EQ(world().max(status), world().min(status));
    if (!world().is_root()) {
        EXPECT_EQ(reply.out + reply.err, "");
    }
    world().broadcast(reply.out);
    world().broadcast(reply.err);
    return reply;
}

void expect_refused(const Args& args, int status, const std::string& cause) {
    SCOPED_TRACE(testing::PrintToString(args));
    const Reply reply = run_program(args);
    EXPECT_EQ(reply.status, status);
    EXPECT_THAT(reply.err, testing::HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(reply.err, '\n'), 1);
}

std::string matrix_text(const Dense& rows) {
    std::string entries;
    for (std::size_t i = 0; i < rows.size(); ++i)
        for (std::size_t j = 0; j < rows[i].size(); ++j)
            if (rows[i][j] != 0) entries += fmt::format("{} {} {}\n", i + 1, j + 1, rows[i][j]);
    return fmt::format("%%MatrixMarket matrix coordinate real general\n{} {} {}\n{}", rows.size(),
                       rows.empty() ? 0 : rows[0].size(), std::ranges::count(entries, '\n'), entries);
}

std::string vectors_text(const Dense& columns) {
    std::string text =
        fmt::format("%%MatrixMarket matrix array real general\n{} {}\n", columns[0].size(), columns.size());
    for (const std::vector<double>& column : columns)
        for (const double value : column) text += fmt::format("{}\n", value);
    return text;
}

}  // namespace krylith::test
