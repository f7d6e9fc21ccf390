#include "tests/io/expected.hpp"

#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

std::vector<std::string> cells_of(const std::string& line) {
    std::vector<std::string> cells;
    std::istringstream stream(line);
    for (std::string cell; std::getline(stream, cell, '\t');) cells.push_back(cell);
    return cells;
}

// Such as "3" or "152-2j".
std::complex<double> number_in(const std::string& cell) {
    std::size_t used = 0;
    const double real = std::stod(cell, &used);
    return {real, used < cell.size() ? std::stod(cell.substr(used)) : 0};
}

struct Checksums {
    double squares = 0, magnitude = 0;
    std::complex<double> sum, row_weighted_sum;

    static std::complex<double> on_all(std::complex<double> z) {
        return {world().sum(z.real()), world().sum(z.imag())};
    }

    void add(GlobalIndex row, Complex entry) {
        const std::complex value(entry.re, entry.im);
        squares += std::norm(value);
        sum += value;
        row_weighted_sum += static_cast<double>(row + 1) * value;
        magnitude += std::abs(value);
    }

    void expect(GlobalIndex rows, GlobalIndex columns, const Expected& expected) const {
        EXPECT_EQ(rows, expected.rows);
        EXPECT_EQ(columns, expected.columns);
        const double rounding = 1e-12 * world().sum(magnitude);
        EXPECT_NEAR(std::sqrt(world().sum(squares)), expected.frobenius, 1e-11 * expected.frobenius);
        EXPECT_LE(std::abs(on_all(sum) - expected.sum), rounding);
        EXPECT_LE(std::abs(on_all(row_weighted_sum) - expected.row_weighted_sum), rounding * rows);
    }
};

}  // namespace

std::vector<Expected> expected_files(const std::string& folder) {
    std::ifstream table(outside_data("formats/EXPECTED.tsv"));
    std::string line;
    std::getline(table, line);
    const std::vector<std::string> titles = cells_of(line);
    std::vector<Expected> files;
    while (std::getline(table, line)) {
        if (!line.starts_with(folder)) continue;
        const std::vector<std::string> cells = cells_of(line);
        std::map<std::string, std::string> cell;
        for (std::size_t k = 0; k < cells.size(); ++k) cell[titles.at(k)] = cells[k];
        Expected& file =
            files.emplace_back(Expected{cell["file"], outside_data("formats/" + cell["file"]), cell["object"],
                                        cell["field"], cell["expect"] != "read"});
        if (file.refused) continue;
        file.rows = std::stoll(cell["rows"]);
        file.columns = std::stoll(cell["cols"]);
        file.entries = std::stoll(cell["entries"]);
        file.frobenius = std::stod(cell["frobenius"]);
        file.sum = number_in(cell["sum"]);
        file.row_weighted_sum = number_in(cell["row_weighted_sum"]);
    }
    return files;
}

void expect_checksums(const RowBlock& A, const Expected& expected) {
    SCOPED_TRACE(expected.file + " " + expected.object);
    Checksums sums;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            sums.add(A.partition.first() + i, A.at(p));
    sums.expect(A.partition.total(), A.columns, expected);
    EXPECT_EQ(world().sum<GlobalIndex>(A.entries()), expected.entries);
}

void expect_checksums(const Vectors& vectors, const Expected& expected) {
    SCOPED_TRACE(expected.file + " " + expected.object);
    Checksums sums;
    for (int k = 0; k < vectors.count; ++k)
        for (Index i = 0; i < vectors.partition.count(); ++i)
            sums.add(vectors.partition.first() + i, vectors.at(i, k));
    sums.expect(vectors.partition.total(), vectors.count, expected);
}

}  // namespace krylith::test
