#include <fmt/format.h>

#include "tests/io/packing.hpp"
#include "tests/io/reading.hpp"

namespace krylith::test {
namespace {

using io::Role;
using testing::HasSubstr;
using testing::StartsWith;
using HarwellBoeing = Reading;

// Only the fifth count of lines is read, and only whether it is 0.
std::string header(const std::string& type_and_sizes, const std::string& formats,
                   const std::string& rhs = "") {
    return fmt::format("{:72}KEY\n 3 1 1 1 {}\n{}\n{}\n{}", "A title", rhs.empty() ? 0 : 1, type_and_sizes,
                       formats, rhs.empty() ? "" : rhs + "\n");
}

const Dense square{{1, 2, 0}, {0, 3, 0}, {-4, 0, 5}};
const std::string formats = "(4I2)           (3I1)           (2F4.1)             (4F4.1)";
const std::string pointers = " 1 3 5 6\n", indices = "131\n23\n", values = " 1.0-4.0\n 2.0 3.0\n 5.0\n";
const std::string body = pointers + indices + values, top = header("RUA 3 3 5 0", formats);

std::string replaced(std::string text, const std::string& old, const std::string& with) {
    for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size()))
        text.replace(at, old.size(), with);
    return text;
}

TEST_F(HarwellBoeing, FieldsMayTouchAndTheTextMayBeSavedInAnyWay) {
    const std::string text = top + body;
    for (const std::string& saved :
         {text, compressed(text), compressed(text, "xz"), replaced(text, "\n", "\r\n"),
          replaced(text, "\n", "\r"), compressed(replaced(text, "\n", "\r")), "\xEF\xBB\xBF" + text,
          replaced(text, "\n", "   \n\n"), "\n" + text, text.substr(0, text.size() - 1),
          text.substr(text.find('\n')), replaced(text, "RUA", "rua"), replaced(text, " 1 1 1 0", " 1 1 1"),
          top + "1\t3  5 6\n1 3 1\n  2 3\n1. -4.\n2.0 3.0\n5.0\n"})
        EXPECT_EQ(dense(system_in(saved).A), square) << saved;
}

TEST_F(HarwellBoeing, APairThatIsStoredInBothTrianglesIsRefused) {
    for (const std::string type : {"RSA", "RHA", "RZA"})
        EXPECT_THAT(refusal_of(header(type + " 2 2 2", "(3I2) (2I2) (2F4.1)") + " 1 2 3\n 2 1\n 1.0 1.0\n"),
                    testing::HasSubstr("one triangle is stored, but both are"));
}

TEST_F(HarwellBoeing, NumbersAreReadAsFortranReadsThem) {
    const auto value = [&](const std::string& format, const std::string& field) {
        return dense(
            system_in(header("RUA 1 1 1", "(2I2) (1I2) " + format) + " 1 2\n 1\n" + field + "\n").A)[0][0];
    };
    EXPECT_EQ(value("(4D10.3)", " 0.125D+03"), 125);
    EXPECT_EQ(value("(4E10.3)", "-0.125-102"), -0.125e-102);
    EXPECT_EQ(value("(4E10.3)", "  0.125+02"), 12.5);
    EXPECT_EQ(value("(4E10.3)", " +.125E 02"), 12.5);
    EXPECT_EQ(value("(4e10.3e3)", " 1.25e+002"), 125);
    for (const char* scaled : {"(1P4E10.3)", "(1P,4D10.3)", "(4(1PE10.3))", "( 1p, 4 g10.3 )"}) {
        EXPECT_EQ(value(scaled, " 1.250E+02"), 125) << scaled;
        EXPECT_EQ(value(scaled, "     1.250"), 0.125) << scaled;
    }
    EXPECT_EQ(value("(-2P,4F10.3)", "     1.250"), 125);
    EXPECT_EQ(value("(4(1X,ES10.3))", " -1.250E+02"), -125);
    EXPECT_EQ(value("(4F10.0)", "        12"), 12);
    EXPECT_EQ(value("(4I10)", "       -12"), -12);
}

TEST_F(HarwellBoeing, EachTypeIsExpanded) {
    const auto matrix = [&](const std::string& type, const std::string& rest) {
        return dense(system_in(header(type + " 2 2 2", "(3I2) (2I2) (2I2)") + " 1 3 3\n 1 2\n" + rest).A);
    };
    EXPECT_EQ(matrix("isa", " 7-8\n"), (Dense{{7, -8}, {-8, 0}}));
    EXPECT_EQ(matrix("RHA", " 7-8\n"), (Dense{{7, -8}, {-8, 0}}));
    EXPECT_EQ(matrix("RZA", " 0-8\n"), (Dense{{0, 8}, {-8, 0}}));
    EXPECT_EQ(matrix("psa", ""), (Dense{{1, 1}, {1, 0}}));
    EXPECT_EQ(matrix("PRA", ""), (Dense{{1, 0}, {1, 0}}));
}

TEST_F(HarwellBoeing, RightHandSidesGuessesAndSolutionsFollow) {
    const std::string b = " 1.0 2.0 3.0 4.0\n 5.0 6.0\n", x0 = " 0.1 0.2 0.3 0.4\n 0.5 0.6\n",
                      x = "-1.0-2.0-3.0-4.0\n-5.0-6.0\n";
    const Dense b_read{{1, 2, 3}, {4, 5, 6}}, x0_read{{.1, .2, .3}, {.4, .5, .6}},
        x_read{{-1, -2, -3}, {-4, -5, -6}};
    const std::string all = header("RUA 3 3 5", formats, "FGX  2  0") + body + b + x0 + x;
    const System system = system_in(all);
    EXPECT_EQ(columns_of(system.b), b_read);
    EXPECT_EQ(columns_of(system.x0), x0_read);
    EXPECT_EQ(columns_of(system.x), x_read);
    EXPECT_EQ(vectors_in(all, 3, Role::rhs), b_read);
    EXPECT_EQ(vectors_in(all, 3, Role::guess), x0_read);
    EXPECT_EQ(vectors_in(all, 3, Role::solution), x_read);

    const System sparse =
        system_in(header("RUA 3 3 5", formats, "M X  2  2") + body + " 1 2 3\n31\n 7.0 8.0\n" + x);
    EXPECT_EQ(columns_of(sparse.b), (Dense{{0, 0, 7}, {8, 0, 0}}));
    EXPECT_FALSE(sparse.x0);
    EXPECT_EQ(columns_of(sparse.x), x_read);

    EXPECT_EQ(vectors_in(header("rra 3 1 1", formats) + " 1 2\n2\n 7.0\n", 3), (Dense{{0, 7, 0}}));
    EXPECT_THAT(refusal([&] { vectors_in(top + body, 3); }), HasSubstr("no right-hand side"));
}

TEST_F(HarwellBoeing, BadFilesGiveLineAndCause) {
    const auto typed = [](const std::string& line) { return header(line, formats) + body; };
    const std::vector<std::pair<std::string, std::string>> cases{
        {typed("RSE 3 3 5 9"), ":3: the matrix is elemental"},
        {typed("qua 3 3 5"), ":3: the values of type qua lie in another file"},
        {typed("XYZ 3 3 5"), ":3: \"XYZ\" is not a Harwell-Boeing matrix type"},
        {typed("RUA 3 -3 5"), ":3: expected the numbers of rows, columns and entries"},
        {typed("RSA 4 3 5"), ":3: 4 by 3 is not square"},
        {typed("RSA 3 3 5"), ":3: the type says that one triangle is stored"},
        {typed("RZA 3 3 5"), ":8: a skew-symmetric matrix has a zero diagonal"},
        {typed("RUA 2 3 5"), ":6: row index 3, but the rows are 1 to 2"},
        {typed("RUA 3 3 6"), ":5: column pointer 6, but with the header's 6 entries"},
        {typed("RUA 4000000000 3 5"), ":3: 4000000000 by 3 is too large"},
        {typed("RUA 4000000000 4000000000 90000000000"), ":6: expected 4 column pointers"},
        {header("RUA 9000000 1 0", formats, "M 64 0") + " 1 1\n" +
             replaced(std::string(16, 'x'), "x", " 1 1 1 1\n") + " 1\n",
         ":5: a 9000000 by 64 matrix with 0 entries has too many columns"},
        {header("RUA 3 3 5", formats, "F 500000000") + body, ":11: the file ends before the last of the"},
        {header("RUA 3 3 5", formats, "Z 1") + body, ":5: expected the right-hand sides' type"},
        {header("RUA 3 3 5", "(4I2) (3I1)") + body, ":4: the format of the values is missing"},
        {header("RUA 3 3 5", "(4I2) (3I1) (I2,E9.2)") + body,
         ":4: the format of the values is \"(I2,E9.2)\""},
        {header("RUA 3 3 5", "(0I2) (3I1) (2F4.1)") + body, ":4: the format of the column pointers is"},
        {top + " 0 2 4 5\n", ":5: the first column pointer is 0"},
        {top + " 1 5 3 6\n", ":5: the column pointers fall from 5 to 3"},
        {top + pointers + "130\n23\n" + values, ":6: row index 0"},
        {top + pointers + "131\n29\n 1.0 x.0\n", ":7: row index 9"},
        {top + pointers + indices + "1.0-4.0\n", ":8: expected 2 values in the format (2F4.1)"},
        {top + pointers + indices + " 1,0-4,0\n", ":8: \"1,0\" is not a finite number"},
        {top + pointers + indices + " NaN 1.0\n", ":8: \"NaN\" is not a finite number"},
        {top + pointers + indices + "  10 1.0\n", ":8: \"10\" has no decimal point"},
        {top + pointers + indices + " 1.0-4.0\n", ":8: the file ends before the last of the 5 values"},
        {top + body.substr(0, body.size() - 2), ":10: the file ends within this line"},
        {top + body + " 6.0\n", ":11: \" 6.0\" comes after all that the header lists"},
    };
    for (const auto& [text, message] : cases) EXPECT_THAT(refusal_of(text), StartsWith(message));
}

TEST_F(HarwellBoeing, ALongFileIsSharedAmongTheRanks) {
    constexpr int n = 30'000;
    std::string text = header(fmt::format("RUA {0} {0} {0}", n), "(7I6) (11I5) (3E12.5)");
    const auto run = [&](int count, int per_line, const auto& field) {
        for (int k = 1; k <= count; ++k) text += field(k) + (k % per_line == 0 || k == count ? "\n" : "");
    };
    run(n + 1, 7, [](int k) { return fmt::format("{:6}", k); });
    run(n, 11, [&](int k) { return fmt::format("{:5}", n + 1 - k); });
    run(n, 3, [](int k) { return fmt::format("{:12.5E}", -1.0 * k); });
    const RowBlock A = system_in(compressed(text)).A;
    EXPECT_NEAR(A.entries(), 1.0 * n / world().size(), 1);
    int wrong = 0;
    for (Index i = 0; i < A.rows(); ++i) {
        const GlobalIndex column = n - 1 - A.partition.first() - i;
        if (A.column[i] != column || A.value[i] != -1.0 - static_cast<double>(column)) ++wrong;
    }
    EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace krylith::test
