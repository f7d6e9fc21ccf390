// A file is objects, one after another, in big-endian numbers whose widths it does not state.
//   matrix: marker, rows, columns, entries, each row's length, column indices from 0, values
//   vector: marker, length, values

#include "io/petsc/petsc.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "io/assembly.hpp"
#include "io/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

constexpr std::int64_t vector_marker = 1211214, matrix_marker = 1211216;
constexpr std::int64_t double_bytes = 8;

// Index sets, bags and meshes have markers close by.
bool is_marker(std::int64_t number) { return number / 100 == matrix_marker / 100; }

std::int64_t big_endian(const char* bytes, std::int64_t width) {
    std::uint64_t bits = 0;
    for (int k = 0; k < width; ++k) bits = bits << 8 | static_cast<unsigned char>(bytes[k]);
    return width == 4 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

// The width of an index, or 0 if the input does not start with this marker.
std::int64_t index_width(const Input& input, std::int64_t marker) {
    for (const std::int64_t width : {4, 8})
        if (std::ssize(input.start) >= width && big_endian(input.start.data(), width) == marker) return width;
    return 0;
}

// Tells quadruple precision from complex doubles, which are as wide. Read as two doubles, a quadruple number
// has a first half near 1 whatever its size, and a second half of random bits.
bool look_quadruple(std::span<const double> halves) {
    bool has_random_bits = false;
    for (std::size_t k = 0; k < halves.size(); k += 2) {
        const double first = std::abs(halves[k]), second = std::abs(halves[k + 1]);
        if (first != 0 && (first < 0x1p-8 || first > 0x1p8)) return false;
        has_random_bits = has_random_bits || (second != 0 && !(second > 1e-60 && second < 1e60));
    }
    return has_random_bits;
}

// Where a file's numbers lie. The file is known to be long enough for them.
struct Survey {
    GlobalIndex rows = 0, columns = 0, entries = 0;
    std::int64_t lengths = 0, indices = 0, values = 0;  // of the matrix, if there is one
    std::int64_t first_vector = 0;
    int vectors = 0;  // of `rows` values each
    int parts = 1;    // doubles in a value

    std::int64_t value_bytes() const { return parts * double_bytes; }
};

class File {
public:
    explicit File(const Input& input)
        : input_(input),
          stream_(input),
          width_(std::max(index_width(input, matrix_marker), index_width(input, vector_marker))) {
        if (is_petsc_vector(input)) {
            survey_.rows = size(read<GlobalIndex>(width_, 1)[0], "length");
            require_doubles(2 * width_, survey_.rows);
            count_vectors(std::numeric_limits<int>::max());
        } else {
            survey_matrix();
            count_vectors(2);
        }
        stream_.finish();
    }

    int vector_count() const { return survey_.vectors; }
    GlobalIndex rows() const { return survey_.rows; }
    bool ends_with_its_vectors() { return stream_.finish() == vector_at(survey_.vectors); }

    RowBlock matrix(const Communicator& comm) {
        const Partition even = Partition::even(comm, survey_.rows);
        std::vector<GlobalIndex> starts = row_starts(even);
        if (const GlobalIndex all = comm.sum(starts.back()); all != survey_.entries) throw miscounted();
        RowBlock A{Partition::by_entries<GlobalIndex>(comm, even, starts), survey_.columns};
        if (A.partition != even) starts = row_starts(A.partition);
        const GlobalIndex count = starts.back(), first = comm.sum_before(count);
        require_fits_one_rank(count, survey_.entries, "entries");
        A.row_start.assign(starts.begin(), starts.end());
        starts = std::vector<GlobalIndex>();

        A.column = read<GlobalIndex>(survey_.indices + first * width_, count);
        for (Index i = 0; i < A.rows(); ++i)
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                if (A.column[p] < 0 || A.column[p] >= A.columns)
                    throw input_error(
                        "{}: row {} has column {} (counting from 0), outside the {} by {} matrix; write the "
                        "file again",
                        input_.name, A.partition.first() + i, A.column[p], survey_.rows, A.columns);
        A.value = read<double>(survey_.values + first * survey_.value_bytes(), count * survey_.parts);
        A.is_complex = survey_.parts == 2;
        return put_in_order(comm, std::move(A), input_.name);
    }

    Vectors vectors(const Partition& rows, int first, int count) {
        Vectors result{rows, count, {}, survey_.parts == 2};
        result.values.reserve(result.length() * count);
        for (int k = first; k < first + count; ++k) {
            const auto values = read<double>(vector_at(k) + 2 * width_ + rows.first() * survey_.value_bytes(),
                                             GlobalIndex{rows.count()} * survey_.parts);
            for (GlobalIndex i = 0; i < std::ssize(values); ++i)
                if (!std::isfinite(values[i]))
                    throw input_error(
                        "{}: value {} of vector {} (counting from 1) is {}; values must be finite",
                        input_.name, rows.first() + i / survey_.parts + 1, k + 1, values[i]);
            result.values.insert(result.values.end(), values.begin(), values.end());
        }
        return result;
    }

private:
    void survey_matrix() {
        const auto header = read<GlobalIndex>(width_, 3);
        if (header[2] == -1)
            throw input_error("{}: a dense matrix in PETSc's native format; view it in the default format",
                              input_.name);
        survey_.rows = size(header[0], "row count");
        survey_.columns = size(header[1], "column count");
        survey_.entries = size(header[2], "entry count");
        survey_.lengths = 4 * width_;
        survey_.indices = survey_.lengths + survey_.rows * width_;
        survey_.values = survey_.indices + survey_.entries * width_;
        require_doubles(survey_.values, survey_.entries);
        survey_.first_vector = survey_.values + survey_.entries * survey_.value_bytes();
        require_plausible_shape(input_.name, survey_.rows, survey_.columns, survey_.rows + survey_.entries);
    }

    // The first object of another kind or length ends them.
    void count_vectors(int most) {
        for (; survey_.vectors < most && is_vector_at(vector_at(survey_.vectors)); ++survey_.vectors)
            if (!stream_.seek(vector_at(survey_.vectors + 1))) throw cut_short();
    }

    std::int64_t vector_at(int k) const {
        return survey_.first_vector + k * (2 * width_ + survey_.rows * survey_.value_bytes());
    }

    bool is_vector_at(std::int64_t place) {
        std::array<char, 16> header{};
        const auto found =
            stream_.seek(place) ? static_cast<std::int64_t>(stream_.read(header.data(), 2 * width_)) : 0;
        if (found == 0) return false;
        if (found < 2 * width_) throw cut_short();
        const std::int64_t marker = big_endian(header.data(), width_);
        if (!is_marker(marker)) throw no_object_at(place);
        return marker == vector_marker && big_endian(header.data() + width_, width_) == survey_.rows;
    }

    // Whether the file ends, or another object starts, just here.
    bool is_boundary(std::int64_t place) {
        std::array<char, 8> marker{};
        if (!stream_.seek(place)) return false;
        return stream_.read(marker.data(), width_) == 0 || is_marker(big_endian(marker.data(), width_));
    }

    // The only sign of a value's width is where the next object starts.
    void require_doubles(std::int64_t values, GlobalIndex count) {
        const std::int64_t end = values + count * double_bytes;
        // Single precision is asked first, because the vectors after it may fill the room exactly.
        const std::int64_t middle = values + count * 4;
        if (count > 0 && is_boundary(middle) && (!stream_.seek(end) || starts_vector(middle)))
            throw input_error(
                "{}: the values are in single precision, or the file is cut short; write it from a PETSc "
                "built for double precision",
                input_.name);
        if (is_boundary(end)) return;
        if (!is_boundary(values + count * 16))
            throw stream_.finish() < end + width_ ? cut_short() : no_object_at(end);
        if (look_quadruple(read<double>(values, 2 * std::min<GlobalIndex>(count, 1000))))
            throw input_error(
                "{}: the values seem to be in quadruple precision; write it from a PETSc built for double "
                "precision",
                input_.name);
        survey_.parts = 2;
    }

    bool starts_vector(std::int64_t place) {
        return read<GlobalIndex>(place, 2) == std::vector{vector_marker, survey_.rows};
    }

    // Bounded so that no offset overflows.
    GlobalIndex size(std::int64_t number, const char* what) const {
        if (number < 0 || number > std::int64_t{1} << 56)
            throw input_error("{}: the {} is {}, so the file is damaged; write it again", input_.name, what,
                              number);
        return number;
    }

    // Counted from this rank's first entry.
    std::vector<GlobalIndex> row_starts(const Partition& rows) {
        std::vector<GlobalIndex> starts =
            read<GlobalIndex>(survey_.lengths + rows.first() * width_, rows.count());
        GlobalIndex sum = 0;
        for (GlobalIndex& length : starts) {
            if (length < 0 || length > survey_.entries - sum) throw miscounted();
            sum += std::exchange(length, sum);
        }
        starts.push_back(sum);
        return starts;
    }

    template <class T>
    std::vector<T> read(std::int64_t place, GlobalIndex count) {
        constexpr GlobalIndex piece = 1 << 13;
        const std::int64_t width = std::is_same_v<T, double> ? double_bytes : width_;
        std::vector<T> numbers;
        numbers.reserve(count + 1);  // for the end of the last row
        std::vector<char> bytes;
        stream_.seek(place);
        for (GlobalIndex done = 0; done < count; done += piece) {
            bytes.resize(std::min(piece, count - done) * width);
            if (stream_.read(bytes.data(), bytes.size()) != bytes.size()) throw cut_short();
            for (std::size_t at = 0; at < bytes.size(); at += width)
                numbers.push_back(std::bit_cast<T>(big_endian(&bytes[at], width)));
        }
        return numbers;
    }

    Error cut_short() const {
        return input_error("{}: the file ends before the sizes in it say; is it cut short?", input_.name);
    }
    Error no_object_at(std::int64_t place) const {
        return input_error(
            "{}: what follows byte {} is not a PETSc object, so the file is damaged; write it again",
            input_.name, place);
    }
    Error miscounted() const {
        return input_error("{}: the rows' lengths do not add up to the {} entries; write the file again",
                           input_.name, survey_.entries);
    }

    const Input& input_;
    InputStream stream_;
    std::int64_t width_;  // of an index
    Survey survey_;
};

// PETSc writes only the upper blocks of an SBAIJ matrix, and nothing in the file says so.
bool is_block_upper_triangular(const Communicator& comm, const RowBlock& A) {
    const auto has_beyond_blocks = [&](int size, bool below) {
        bool is_found = false;
        for (Index i = 0; i < A.rows() && !is_found; ++i) {
            if (A.row_start[i] == A.row_start[i + 1]) continue;
            const GlobalIndex block = (A.partition.first() + i) / size;
            is_found = below ? A.column[A.row_start[i]] / size < block
                             : A.column[A.row_start[i + 1] - 1] / size > block;
        }
        return comm.any(is_found);
    };
    constexpr int largest_block = 16;
    for (int size = 1; size <= largest_block && A.columns == A.partition.total(); ++size)
        if (A.columns % size == 0 && !has_beyond_blocks(size, true)) return has_beyond_blocks(size, false);
    return false;
}

}  // namespace

bool is_petsc_vector(const Input& input) { return index_width(input, vector_marker) > 0; }

bool is_petsc(const Input& input) { return is_petsc_vector(input) || index_width(input, matrix_marker) > 0; }

bool ends_with_its_vectors(const Input& input) { return File(input).ends_with_its_vectors(); }

System read_petsc(const Communicator& comm, const Input& input) {
    if (is_petsc_vector(input))
        throw input_error("{}: starts with a vector, not a matrix; give it as --rhs or --x0", input.name);
    File file(input);
    System system{file.matrix(comm)};
    if (is_block_upper_triangular(comm, system.A))
        system.note = "upper triangular; if the matrix was SBAIJ, half of it is missing: write it as AIJ";
    if (file.vector_count() > 0) system.b = file.vectors(system.A.partition, 0, 1);
    if (file.vector_count() > 1) system.x0 = file.vectors(system.A.partition, 1, 1);
    return system;
}

Vectors read_petsc_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows) {
    File file(input);
    const Partition even = Partition::even(comm, file.rows());
    if (is_petsc_vector(input)) return file.vectors(even, 0, file.vector_count());
    if (file.vector_count() == 0) return vectors_in_role(comm, {file.matrix(comm)}, role, input.name, rows);
    const int wanted = role == Role::rhs ? 0 : 1;
    if (wanted == file.vector_count())
        throw input_error("{}: holds a matrix, but no {}; give a file that has one", input.name,
                          name_of(role));
    return file.vectors(even, wanted, 1);
}

}  // namespace krylith::io
