// After the header come runs of numbers, each starting on a new line: column pointers, row indices, values,
// and any vectors. Every rank goes through every line, and keeps only its share of each run.

#include "io/harwell_boeing/harwell_boeing.hpp"

#include <algorithm>
#include <cmath>

#include "io/assembly.hpp"
#include "io/harwell_boeing/header.hpp"
#include "io/vectors.hpp"
#include "solver/matrix/complex_rows.hpp"

namespace krylith::io {
namespace {

using Header = HarwellBoeingHeader;

struct Range {
    GlobalIndex first = 0, end = 0;
};

// A matrix by columns: the main one, or sparse right-hand sides.
struct Sparse {
    GlobalIndex columns = 0, entries = 0;
    const FortranFormat* value_format = nullptr;  // null for a pattern
    Symmetry symmetry = Symmetry::general;
};

// A column, and the entry after its last.
struct Column {
    GlobalIndex index = 0, end = 0;
};

class Body {
public:
    Body(const Communicator& comm, const Header& header, Cards& cards)
        : comm_(comm), header_(header), cards_(cards) {}

    Entries sparse(const Sparse& matrix) {
        const Range mine = share_of(matrix.entries);
        const std::vector<Column> columns = read_pointers(matrix, mine);
        std::vector<std::uint32_t> rows;
        read_run("row indices", header_.index_format, matrix.entries, mine, [&](GlobalIndex, double row) {
            if (row < 1 || row > static_cast<double>(header_.rows))
                throw cards_.error("row index {}, but the rows are 1 to {}", row, header_.rows);
            rows.push_back(static_cast<std::uint32_t>(row - 1));
        });

        Entries entries{.is_complex = header_.is_complex};
        bool above = false, below = false;
        auto column = columns.begin();
        const auto add = [&](GlobalIndex k, Complex value) {
            if (k == column->end) ++column;
            const GlobalIndex i = rows[k - mine.first], j = column->index;
            if (matrix.symmetry == Symmetry::skew && i == j && value != 0)
                throw cards_.error("a skew-symmetric matrix has a zero diagonal, but row {} has {}", i + 1,
                                   value_text(value, header_.is_complex));
            entries.add_value(i, j, value, matrix.symmetry);
            if (matrix.symmetry != Symmetry::general && i != j) (i < j ? above : below) = true;
        };
        if (matrix.value_format != nullptr)
            read_values("values", *matrix.value_format, matrix.entries, mine, add);
        else
            for (GlobalIndex k = mine.first; k < mine.end; ++k) add(k, 1);
        if (comm_.any(above) && comm_.any(below))
            throw input_error(
                "{}: the type says that one triangle is stored, but both are; make it U, as in RUA",
                header_.size_line);
        return entries;
    }

    Entries dense(std::string_view what, GlobalIndex length) {
        const GlobalIndex count = length * header_.right_hand_sides;
        Entries entries{.is_complex = header_.is_complex};
        read_values(what, header_.vector_format, count, share_of(count),
                    [&](GlobalIndex k, Complex value) { entries.add_value(k % length, k / length, value); });
        return entries;
    }

    void require_end() {
        if (const std::string_view line = cards_.next(); !line.empty())
            throw cards_.error("{} comes after all that the header lists; correct the header, or remove it",
                               quoted_word(line));
    }

private:
    Range share_of(GlobalIndex count) const {
        const GlobalIndex each = divide_up<GlobalIndex>(count, comm_.size());
        return {std::min(count, each * comm_.rank()), std::min(count, each * (comm_.rank() + 1))};
    }

    // The columns that have entries in `mine`.
    std::vector<Column> read_pointers(const Sparse& matrix, Range mine) {
        std::vector<Column> columns;
        GlobalIndex begin = 0;
        const GlobalIndex count = matrix.columns + 1;
        read_run(
            "column pointers", header_.pointer_format, count, {0, count}, [&](GlobalIndex j, double pointer) {
                if (j == 0 && pointer != 1)
                    throw cards_.error("the first column pointer is {}, but Harwell-Boeing counts from 1",
                                       pointer);
                if (pointer <= static_cast<double>(begin))
                    throw cards_.error("the column pointers fall from {} to {}; they must not decrease",
                                       begin + 1, pointer);
                const auto last = static_cast<double>(matrix.entries + 1);
                if (pointer > last || (j == matrix.columns && pointer != last))
                    throw cards_.error("column pointer {}, but with the header's {} entries they end at {}",
                                       pointer, matrix.entries, last);
                const auto end = static_cast<GlobalIndex>(pointer) - 1;
                if (std::max(begin, mine.first) < std::min(end, mine.end)) columns.push_back({j - 1, end});
                begin = end;
            });
        return columns;
    }

    // As read_run, for values of one number or two.
    template <class Take>
    void read_values(std::string_view what, const FortranFormat& format, GlobalIndex count, Range mine,
                     Take take) {
        if (!header_.is_complex) return read_run(what, format, count, mine, take);
        double real = 0;
        read_run(what, format, 2 * count, {2 * mine.first, 2 * mine.end}, [&](GlobalIndex k, double part) {
            if (k % 2 == 0)
                real = part;
            else
                take(k / 2, Complex(real, part));
        });
    }

    // Calls take(k, number) for each k in `mine`, of a run of `count` numbers. Collective.
    template <class Take>
    void read_run(std::string_view what, const FortranFormat& format, GlobalIndex count, Range mine,
                  Take take) {
        GlobalIndex k = 0;
        const auto next_line = [&] {
            const std::string_view line = cards_.next();
            if (line.empty())
                throw cards_.error("the file ends before the last of the {} {}; is it cut short?", count,
                                   what);
            return line;
        };
        for (; k < mine.end; k += format.per_line) {
            const std::string_view line = next_line();
            const auto on_line = static_cast<int>(std::min<GlobalIndex>(format.per_line, count - k));
            if (k + on_line <= mine.first) continue;
            split(line, on_line, what, format);
            for (GlobalIndex at = std::max(k, mine.first); at < std::min(k + on_line, mine.end); ++at)
                take(at, number(fields_[at - k], format));
        }
        comm_.agree();  // so that the first bad line is the one reported
        for (; k < count; k += format.per_line) next_line();
    }

    void split(std::string_view line, int count, std::string_view what, const FortranFormat& format) {
        // A number that has lost its last digits is still a number.
        if (cards_.is_unfinished() && std::ssize(line) < std::ptrdiff_t{count} * format.width)
            throw cards_.error(
                "the file ends within this line; if it is not cut short, end it with a newline");
        if (!format.split(line, count, fields_))
            throw cards_.error("expected {} {} in the format {}, but found {}", count, what, format.text,
                               quoted_word(line));
    }

    double number(std::string_view field, const FortranFormat& format) const {
        const std::optional<double> value = format.value_of(field);
        if (!value)
            throw cards_.error("{} is not a finite number in the format {}", quoted_word(field), format.text);
        if (!std::isfinite(*value))
            throw cards_.error("{} is not finite in double precision; every value must be",
                               quoted_word(field));
        // Fortran never writes such a number, and other writers do not mean what Fortran would read.
        if (format.decimals > 0 && *value != 0 && field.find('.') == std::string_view::npos)
            throw cards_.error(
                "{} has no decimal point, so the format {} would divide it by 1e{}; write the point",
                quoted_word(field), format.text, format.decimals);
        return *value;
    }

    const Communicator& comm_;
    const Header& header_;
    Cards& cards_;
    std::vector<std::string_view> fields_;
};

}  // namespace

System read_harwell_boeing(const Communicator& comm, const Input& input, int threads,
                           GlobalIndex matrix_rows) {
    Cards cards(input);
    const Header header = read_harwell_boeing_header(input, cards);
    if (header.rows > matrix_rows)
        require_plausible_shape(header.size_line, header.rows, header.columns,
                                header.entries + header.columns);

    // Memory grows only with what has been read, until the file's end has borne out its sizes.
    Body body(comm, header, cards);
    Entries matrix = body.sparse({header.columns, header.entries,
                                  header.is_pattern ? nullptr : &header.value_format, header.symmetry});
    const GlobalIndex count = header.right_hand_sides;
    Entries b, x0, x;
    if (count > 0) {
        b = header.has_sparse_rhs ? body.sparse({count, header.rhs_entries, &header.vector_format})
                                  : body.dense("right-hand side values", header.rows);
        if (header.has_guess) x0 = body.dense("guess values", header.rows);
        if (header.has_solution) x = body.dense("solution values", header.rows);
    }
    body.require_end();

    System system{assemble(comm, std::move(matrix), header.rows, header.columns, input.name, threads)};
    const auto vectors = [&](Entries& entries) {
        const RowBlock columns = assemble(comm, std::move(entries), header.rows, count, input.name, threads);
        return repartition(comm, dense_columns(comm, columns, header.rhs_line, header.columns),
                           system.A.partition);
    };
    if (count > 0) system.b = vectors(b);
    if (count > 0 && header.has_guess) system.x0 = vectors(x0);
    if (count > 0 && header.has_solution) system.x = vectors(x);
    return system;
}

}  // namespace krylith::io
