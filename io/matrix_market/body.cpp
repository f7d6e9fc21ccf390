#include "io/matrix_market/body.hpp"

#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "io/text_file.hpp"
#include "io/text_line.hpp"
#include "solver/matrix/complex_rows.hpp"

namespace krylith::io {
namespace {

using Header = MatrixMarketHeader;
constexpr std::int64_t no_end = TextFile::no_end;

// How many lines and records come before a place in the file.
struct Position {
    std::int64_t line = 0, record = 0;
};

// What one thread reads: of the lines that start in a range of bytes, a range of records.
struct Part {
    std::int64_t begin = 0, end = no_end;
    std::int64_t first_record = 0, end_record = no_end;
    Position start;
};

struct Parsed {
    MatrixMarketBody body;
    Position reached;
    std::exception_ptr failure;
};

// The records after the matrix. Some writers put each vector's length before it, and some do not.
struct Appendix {
    GlobalIndex rhs = 0, solution = 0;
    bool has_lengths = false;

    Appendix(const Header& header, bool lengths)
        : rhs(header.has_rhs ? header.rows + (lengths ? 1 : 0) : 0),
          solution(header.has_solution ? header.columns + (lengths ? 1 : 0) : 0),
          has_lengths(lengths) {}
    GlobalIndex records() const { return rhs + solution; }
};

const char* skip_blanks(const char* p) {
    while (*p <= ' ' && is_blank(*p)) ++p;
    return p;
}

class Parser {
public:
    Parser(const Header& header, const Appendix& appendix, const Part& part)
        : header_(header), appendix_(appendix), part_(part), at_(part.start) {
        body_.matrix.is_complex = body_.rhs.is_complex = body_.solution.is_complex = header.is_complex;
    }

    Parsed run() && {
        TextFile file(header_.input, part_.begin, part_.end);
        while (at_.record < part_.end_record) {
            const std::string_view lines = file.next_lines();
            if (lines.empty()) break;
            read_lines(lines.data(), lines.data() + lines.size());
        }
        return {std::move(body_), at_};
    }

private:
    void read_lines(const char* p, const char* end) {
        while (p != end && at_.record < part_.end_record) {
            ++at_.line;
            const char* const start = p;
            p = skip_blanks(p);
            const bool is_record = *p != '\n' && !starts_comment(*p);
            const bool is_mine = is_record && at_.record >= part_.first_record;
            const char* newline = is_mine && at_.record < header_.stored ? read_usual_entry(p, end) : nullptr;
            if (newline == nullptr) {
                newline = static_cast<const char*>(std::memchr(p, '\n', end - p));
                if (is_mine) read_record(TextLine(header_.input.name, at_.line, {start, newline}));
            }
            if (is_record) ++at_.record;
            p = newline + 1;
        }
    }

    // Nearly all the time goes here. Returns the line's end, or null to leave the line to read_record().
    const char* read_usual_entry(const char* p, const char* end) {
        GlobalIndex row = 0, column = 0;
        if (header_.is_coordinate && !(read_usual_index(p, header_.rows, row) &&
                                       (header_.is_vector || read_usual_index(p, header_.columns, column))))
            return nullptr;
        Complex value = 1;
        if (!header_.is_pattern && !read_usual_number(p, end, value.re)) return nullptr;
        if (header_.is_complex && !(is_blank(p[-1]) && read_usual_number(p, end, value.im))) return nullptr;
        if (*p != '\n') return nullptr;
        if (!header_.is_coordinate)
            add_to_array(value);
        else if (header_.symmetry == Symmetry::skew && row == column)
            return nullptr;
        else
            add(row, column, value);
        return p;
    }

    static bool read_usual_number(const char*& p, const char* end, double& value) {
        // Signs are often random, so a branch on them would often be mispredicted.
        const int negative = *p == '-' ? 1 : 0;
        const auto [past, failure] = std::from_chars(p + negative, end, value);
        if (failure != std::errc() || !std::isfinite(value) || std::signbit(value)) return false;
        value = std::copysign(value, -negative);
        p = skip_blanks(past);
        return true;
    }

    bool read_usual_index(const char*& p, GlobalIndex size, GlobalIndex& index) const {
        const char* const first = p;
        std::uint64_t value = 0;
        for (; *p >= '0' && *p <= '9'; ++p) value = value * 10 + (*p - '0');
        const char* const past = p;
        p = *p == ' ' && p[1] > ' ' ? p + 1 : skip_blanks(p);
        value -= header_.first_index;
        index = static_cast<GlobalIndex>(value);
        return past != first && past - first < 19 && (p != past || *p == '\n') &&
               value < static_cast<std::uint64_t>(size);
    }

    void read_record(const TextLine& line) {
        if (at_.record >= header_.stored) return read_appended(line, at_.record - header_.stored);
        if (!header_.is_coordinate) return add_to_array(sole_number(line));

        const int indices = header_.is_vector ? 1 : 2;
        if (header_.is_pattern)
            line.require_count(indices, header_.is_vector
                                            ? "an index alone, as the banner says pattern"
                                            : "row and column alone, as the banner says pattern");
        else if (header_.is_complex)
            line.require_count(indices + 2, header_.is_vector ? "index, real part and imaginary part"
                                                              : "row, column, real part and imaginary part");
        else
            line.require_count(indices + 1, header_.is_vector ? "index and value" : "row, column and value");
        const GlobalIndex row = index(line, 0, "row index", header_.rows);
        const GlobalIndex column = header_.is_vector ? 0 : index(line, 1, "column index", header_.columns);
        const Complex value = header_.is_pattern ? 1 : value_at(line, indices);
        if (header_.symmetry == Symmetry::skew && row == column && value != 0)
            throw line.error("a skew-symmetric matrix has a zero diagonal, but this entry is {}",
                             value_text(value, header_.is_complex));
        add(row, column, value);
    }

    Complex value_at(const TextLine& line, int k) const {
        const double real = line.finite_number(k);
        return {real, header_.is_complex ? line.finite_number(k + 1) : 0};
    }

    Complex sole_number(const TextLine& line) const {
        if (header_.is_complex)
            line.require_count(2, "a real and an imaginary part on the line");
        else
            line.require_count(1, "one number on the line");
        return value_at(line, 0);
    }

    GlobalIndex index(const TextLine& line, int k, std::string_view name, GlobalIndex size) const {
        const GlobalIndex value = line.whole_number(k, name);
        if (value < header_.first_index)
            throw line.error(
                "{} {}, but {}", name, value,
                header_.first_index == 1 ? "Matrix Market counts from 1" : "base0 counts from 0");
        if (value - header_.first_index >= size)
            throw line.error("{} {}, but the size line says {} by {}", name, value, header_.rows,
                             header_.columns);
        return value - header_.first_index;
    }

    void read_appended(const TextLine& line, GlobalIndex k) {
        if (k >= appendix_.records() && !header_.is_coordinate && header_.symmetry != Symmetry::general)
            throw line.error(
                "more values than the {} of one triangle; if both triangles are stored, make the banner's "
                "last word general",
                header_.stored);
        if (k >= appendix_.records())
            throw line.error("more entries than the {} that the size line gives; correct it", header_.stored);
        const bool is_rhs = k < appendix_.rhs;
        const GlobalIndex length = is_rhs ? header_.rows : header_.columns;
        const GlobalIndex i = (is_rhs ? k : k - appendix_.rhs) - (appendix_.has_lengths ? 1 : 0);
        line.require_count(header_.is_complex && i >= 0 ? 2 : 1,
                           "one number of the vectors that the AMGX banner lists");
        if (i < 0 && line.finite_number(0) != static_cast<double>(length))
            throw line.error("expected the appended vector's length, {}, but found {}", length, line.word(0));
        if (k == 0 && i == 0 && !header_.is_complex && line.word(0) == std::to_string(length))
            throw line.error(
                "if {0} is the appended vector's length, values are missing; if it is a value, write {0}.0",
                length);
        if (i >= 0) (is_rhs ? body_.rhs : body_.solution).add_value(i, 0, value_at(line, 0));
    }

    // An array goes column by column, through only the lower triangle if it is symmetric.
    void add_to_array(Complex value) {
        while (at_.record >= column_end_) {
            ++column_;
            const GlobalIndex above = header_.symmetry == Symmetry::skew ? column_ + 1 : column_;
            column_end_ += header_.symmetry == Symmetry::general ? header_.rows : header_.rows - above;
        }
        add(header_.rows - (column_end_ - at_.record), column_, value);
    }

    void add(GlobalIndex row, GlobalIndex column, Complex value) {
        body_.matrix.add_value(row, column, value, header_.symmetry);
    }

    const Header& header_;
    const Appendix& appendix_;
    const Part& part_;
    Position at_;
    GlobalIndex column_ = -1, column_end_ = 0;  // an array's column, and the record after its last
    MatrixMarketBody body_;
};

// One thread for each part.
std::vector<Parsed> parse(const Header& header, const Appendix& appendix, const std::vector<Part>& parts) {
    const int count = static_cast<int>(parts.size());
    std::vector<Parsed> parsed(count);
#pragma omp parallel for num_threads(count)
    for (int k = 0; k < count; ++k) {
        try {
            parsed[k] = Parser(header, appendix, parts[k]).run();
        } catch (...) {
            parsed[k].failure = std::current_exception();
        }
    }
    return parsed;
}

MatrixMarketBody joined(std::vector<Parsed>& parsed) {
    MatrixMarketBody body;
    for (Parsed& part : parsed) {
        if (part.failure) std::rethrow_exception(part.failure);
        body.matrix.append(std::move(part.body.matrix));
        body.rhs.append(std::move(part.body.rhs));
        body.solution.append(std::move(part.body.solution));
    }
    return body;
}

// Where share k of `shares` begins.
std::int64_t cut(std::int64_t total, std::int64_t k, std::int64_t shares) {
    return total / shares * k + total % shares * k / shares;
}

std::vector<Part> byte_ranges(const Communicator& comm, const Header& header, std::int64_t bytes,
                              int threads) {
    const std::int64_t body = bytes - header.body_begin;
    const std::int64_t begin = cut(body, comm.rank(), comm.size());
    const std::int64_t mine = cut(body, comm.rank() + 1, comm.size()) - begin;
    const int count = static_cast<int>(std::clamp<std::int64_t>(mine / TextFile::block_bytes, 1, threads));
    std::vector<Part> parts(count);
    for (int k = 0; k < count; ++k) {
        parts[k].begin = header.body_begin + begin + cut(mine, k, count);
        parts[k].end = header.body_begin + begin + cut(mine, k + 1, count);
    }
    return parts;
}

// A coordinate entry means the same anywhere, so a good file needs one pass. Nothing if anything is wrong.
std::optional<MatrixMarketBody> parse_without_positions(const Communicator& comm, const Header& header,
                                                        const std::vector<Part>& parts) {
    std::vector<Parsed> parsed = parse(header, Appendix(header, false), parts);
    std::int64_t records = 0;
    bool failed = false;
    for (const Parsed& part : parsed) {
        records += part.reached.record;
        failed = failed || part.failure;
    }
    if (comm.any(failed) || comm.sum(records) != header.stored) return {};
    return joined(parsed);
}

// Counts lines and records, to find where each part starts. Returns the number of records in the file.
std::int64_t find_positions(const Communicator& comm, const Header& header, std::vector<Part>& parts) {
    std::vector<Part> skipped = parts;
    for (Part& part : skipped) part = {part.begin, part.end, no_end};
    const std::vector<Parsed> counted = parse(header, Appendix(header, false), skipped);
    Position mine;
    for (std::size_t k = 0; k < parts.size(); ++k) {
        if (counted[k].failure) std::rethrow_exception(counted[k].failure);
        parts[k].start = mine;
        mine = {mine.line + counted[k].reached.line, mine.record + counted[k].reached.record};
    }
    const Position before{header.lines + comm.sum_before(mine.line), comm.sum_before(mine.record)};
    for (Part& part : parts) part.start = {before.line + part.start.line, before.record + part.start.record};
    return comm.sum(mine.record);
}

}  // namespace

MatrixMarketBody read_matrix_market_body(const Communicator& comm, Header& header, int threads) {
    const std::int64_t bytes = header.input.bytes;
    const bool compressed = header.input.is_compressed();
    // A file far too small for its claim is better told by its end, which comes at once.
    if (header.stored <= (compressed ? bytes * 100 : bytes / 2))
        require_fits_one_rank(header.stored / comm.size(), header.stored, "entries");

    std::vector<Part> parts{{.begin = header.body_begin, .start = {header.lines}}};
    std::int64_t records = header.stored;
    if (!compressed) {
        parts = byte_ranges(comm, header, bytes, threads);
        if (header.is_coordinate && !header.has_appendix())
            if (auto body = parse_without_positions(comm, header, parts)) return std::move(*body);
        records = find_positions(comm, header, parts);
    } else if (header.has_appendix() || !header.has_banner) {
        records = find_positions(Communicator(), header, parts);
    }
    if (!header.has_banner) {
        header.rows = header.stored = records;
        require_numberable(header.input.name, records, 1);
    }
    if (compressed) {
        // A compressed stream cannot be entered midway, so each rank skips to its share of the records.
        parts[0].first_record = cut(records, comm.rank(), comm.size());
        if (comm.rank() + 1 < comm.size()) parts[0].end_record = cut(records, comm.rank() + 1, comm.size());
    }

    const Appendix appendix(header, records != header.stored + Appendix(header, false).records());
    std::vector<Parsed> parsed = parse(header, appendix, parts);
    MatrixMarketBody body = joined(parsed);
    const Position end{comm.max(parsed.back().reached.line), comm.max(parsed.back().reached.record)};
    if (end.record < header.stored)
        throw input_error(
            "{}:{}: the file ends after {} of the {} entries that its size line gives; is it cut short?",
            header.input.name, end.line, end.record, header.stored);
    if (end.record < header.stored + appendix.records())
        throw input_error("{}:{}: the file ends before the last of the vectors that its AMGX banner lists",
                          header.input.name, end.line);
    return body;
}

}  // namespace krylith::io
