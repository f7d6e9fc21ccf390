// Each file starts with its range of rows, and of columns if it is a matrix's. Each rank reads whole files.
#include <filesystem>

#include "io/assembly.hpp"
#include "io/dumps/dumps.hpp"
#include "io/text_file.hpp"
#include "io/text_line.hpp"

namespace krylith::io {
namespace {

constexpr std::size_t part_digits = 5;

// Empty unless the path ends as a part's does.
std::string stem_of_part(const std::string& path) {
    const std::size_t dot = path.find_last_not_of("0123456789");
    return dot != std::string::npos && path[dot] == '.' && path.size() - dot - 1 == part_digits
               ? path.substr(0, dot + 1)
               : "";
}

// How many words each of the first two lines has; none unless the first has only integers.
std::array<int, 2> opening_words(const Input& input) {
    const std::string start = start_as_text(input);
    std::string_view text =
        std::string_view(start).substr(start.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
    text = text.substr(0, input.start.size() < Input::start_bytes ? text.size() : text.rfind('\n') + 1);
    std::array<int, 2> counts{};
    for (int k = 0; k < 2 && !text.empty();) {
        const std::string_view written = take_line(text);
        const TextLine line(input.name, 0, written);
        if (line.count() == 0) continue;
        if (k == 0 && written.find_first_not_of("-0123456789 \t\r") != std::string_view::npos) return {};
        counts[k++] = line.count();
    }
    return counts;
}

struct PartRanges {
    GlobalIndex first_row, end_row, first_column, end_column;
};

PartRanges ranges_in(const TextLine& line, bool is_matrix) {
    line.require_count(is_matrix ? 4 : 2,
                       is_matrix ? "the first and last row and column" : "the first and last row");
    const auto bound = [&](int k) { return line.whole_number(k, "bound") + k % 2; };
    const PartRanges ranges{bound(0), bound(1), is_matrix ? bound(2) : 0, is_matrix ? bound(3) : 1};
    if (ranges.end_row < ranges.first_row || ranges.end_column < ranges.first_column)
        throw line.error("a range ends before it starts");
    return ranges;
}

std::vector<PartRanges> ranges_of_parts(const std::vector<Input>& parts, bool is_matrix) {
    std::vector<PartRanges> all;
    for (const Input& part : parts) {
        const std::size_t known = all.size();
        for_each_line(part, [&](std::int64_t number, std::string_view text) {
            if (const TextLine line(part.name, number, text); line.count() > 0)
                all.push_back(ranges_in(line, is_matrix));
            return all.size() == known;
        });
        if (all.size() == known)
            throw input_error("{}: the file is empty, but should give its range of rows", part.name);
        const GlobalIndex expected =
            known > 0 ? all[known - 1].end_row : std::clamp<GlobalIndex>(all[0].first_row, 0, 1);
        if (all.back().first_row != expected)
            throw input_error(
                "{}:1: its rows start at {}, and not at {}; a file before it is missing, or is from another "
                "run",
                part.name, all.back().first_row, expected);
    }
    return all;
}

}  // namespace

bool is_hypre_matrix(const Input& input) {
    const auto [first, second] = opening_words(input);
    return first == 4 && (second == 3 || (second == 0 && !stem_of_part(input.path).empty()));
}

bool is_hypre_vector(const Input& input) {
    return !stem_of_part(input.path).empty() && opening_words(input)[0] == 2;
}

std::vector<std::string> hypre_parts(const std::string& path) {
    const std::string stem = stem_of_part(path);
    std::vector<std::string> paths;
    std::error_code ignored;
    while (!stem.empty() && std::filesystem::is_regular_file(
                                paths.emplace_back(fmt::format("{}{:05}", stem, paths.size())), ignored)) {
    }
    if (!paths.empty()) paths.pop_back();
    if (std::ranges::count(paths, path) == 0) paths.push_back(path);
    return paths;
}

RowBlock read_hypre(const Communicator& comm, const Input& input, int threads) {
    const bool is_matrix = is_hypre_matrix(input);
    std::vector<Input> parts;
    for (const std::string& path : input.is_member ? std::vector<std::string>() : hypre_parts(input.path))
        parts.push_back(Input::of_file(path));
    if (input.is_member) parts.push_back(input);
    const std::vector<PartRanges> ranges = ranges_of_parts(parts, is_matrix);
    const PartRanges all{ranges.front().first_row, ranges.back().end_row, ranges.front().first_column,
                         ranges.back().end_column};
    const GlobalIndex rows = all.end_row - all.first_row,
                      columns = std::max<GlobalIndex>(all.end_column - all.first_column, 0);
    require_numberable(input.name, rows, columns);

    Entries entries;
    for (std::size_t k = parts.size() * comm.rank() / comm.size();
         k < parts.size() * (comm.rank() + 1) / comm.size(); ++k) {
        GlobalIndex lines = 0;
        std::array<std::size_t, 2> exponents{};  // their lengths, on the last two lines
        const bool ends_in_a_line = for_each_line(parts[k], [&](std::int64_t number, std::string_view text) {
            const TextLine line(parts[k].name, number, text);
            if (line.count() == 0 || lines++ == 0) return true;
            line.require_count(is_matrix ? 3 : 2, is_matrix ? "row, column and value" : "row and value");
            const GlobalIndex i = line.whole_number(0, "row"),
                              j = is_matrix ? line.whole_number(1, "column") : 0;
            if (i < ranges[k].first_row || i >= ranges[k].end_row)
                throw line.error("row {} is outside the range that the file starts with", i);
            if (j < all.first_column || j >= all.end_column)
                throw line.error(
                    "column {} is outside those of the {} files found, {} to {}; the next file may be "
                    "missing",
                    j, parts.size(), all.first_column, all.end_column - 1);
            const std::string_view value = line.word(line.count() - 1);
            exponents = {exponents[1],
                         std::min<std::size_t>(value.size() - std::min(value.find('e'), value.size()), 4)};
            entries.add(i - all.first_row, j - all.first_column, line.finite_number(line.count() - 1));
            return true;
        });
        if (ends_in_a_line && exponents[0] == 4 && exponents[1] < 4)
            throw input_error(
                "{}: the last number lacks an exponent like the others'; the file seems cut short",
                parts[k].name);
        if (!is_matrix && lines - 1 != ranges[k].end_row - ranges[k].first_row)
            throw input_error("{}: {} values for {} rows; the file is damaged or cut short", parts[k].name,
                              lines - 1, ranges[k].end_row - ranges[k].first_row);
    }
    require_plausible_shape(input.name, rows, columns, comm.sum(entries.count()));
    return assemble(comm, std::move(entries), rows, columns, input.name, threads);
}

}  // namespace krylith::io
