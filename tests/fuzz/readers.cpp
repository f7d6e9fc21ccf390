// libFuzzer's way into the readers; KRYLITH_FUZZ_TARGET says which. A reader must refuse its input as bad
// input, or give what files.hpp promises.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "io/formats.hpp"
#include "io/harwell_boeing/harwell_boeing.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/lzf.hpp"
#include "io/petsc/petsc.hpp"
#include "io/vectors.hpp"
#include "solver/comm/trials.hpp"
#include "tests/io/hdf5_files.hpp"
#include "tests/io/packing.hpp"

namespace krylith::test {
namespace {

const Communicator one_rank;
constexpr GlobalIndex wanted_rows = 3;

struct ScratchFile {
    std::string path = std::filesystem::temp_directory_path() / ("krylith-fuzz-" + std::to_string(getpid()));
    ~ScratchFile() { std::remove(path.c_str()); }
};
const ScratchFile scratch;

void require(bool holds, const char* broken) {
    if (holds) return;
    std::fprintf(stderr, "broken promise: %s\n", broken);
    std::abort();
}

void check(const std::vector<double>& values) {
    for (const double value : values) require(std::isfinite(value), "a value is not finite");
}

void check(const Vectors& vectors) {
    require(vectors.values.size() == vectors.length() * vectors.count, "vectors of the wrong size");
    check(vectors.values);
}

void check(const RowBlock& A) {
    require(std::ssize(A.row_start) == A.partition.total() + 1 && A.row_start[0] == 0 &&
                std::ssize(A.column) == A.entries() &&
                std::ssize(A.value) == GlobalIndex{A.parts()} * A.entries(),
            "arrays of the wrong size");
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            require(A.column[p] > (p > A.row_start[i] ? A.column[p - 1] : -1) && A.column[p] < A.columns,
                    "a column is out of order or range");
    check(A.value);
}

void check(const io::Contents& contents) {
    if (contents.A) check(*contents.A);
    for (const std::optional<Vectors>* vectors : {&contents.b, &contents.x0, &contents.x}) {
        if (!*vectors) continue;
        check(**vectors);
        require(!contents.A || (*vectors)->partition == contents.A->partition,
                "vectors do not fit the matrix");
    }
}

template <class Read>
void attempt(Read read) {
    try {
        check(read());
    } catch (const Error& error) {
        require(error.kind() == ErrorKind::input, error.what());
    }
}

io::Input input_of(const std::string& bytes) {
    std::ofstream(scratch.path, std::ios::binary) << bytes;
    return io::Input::of_file(scratch.path);
}

io::Role role_for(const std::string& bytes) { return static_cast<io::Role>(bytes.size() % 3); }

void as_matrix(const std::string& bytes) {
    attempt([&] { return io::contents_of(one_rank, input_of(bytes), 1); });
}

void as_vectors(const std::string& bytes) {
    attempt([&] {
        return io::fit_to_rows(one_rank,
                               io::vectors_in(one_rank, input_of(bytes), role_for(bytes), wanted_rows, 1),
                               Partition::even(one_rank, wanted_rows), "", "");
    });
}

void as_both(const std::string& bytes) {
    as_matrix(bytes);
    as_vectors(bytes);
}

// A header's checksum would stop most mutations, so names and contents, parted by bars, are packed here.
// Bytes with no bar in front are taken as they are.
template <bool is_zip>
void archived(const std::string& bytes) {
    if (!bytes.starts_with('|')) return as_both(bytes);
    std::vector<std::string> parts;
    for (const char c : bytes)
        if (c == '|')
            parts.emplace_back();
        else
            parts.back() += c;
    Members members;
    for (std::size_t k = 0; k + 1 < parts.size(); k += 2) members.emplace_back(parts[k], parts[k + 1]);
    std::string packed;
    try {
        packed = archive_of(members, is_zip ? "zip" : "gnutar",
                            !is_zip && bytes.size() % 2 == 0 ? "gzip" : nullptr);
    } catch (const std::runtime_error&) {
        return;  // a name that tar cannot hold
    }
    as_both(packed);
}

// The bytes as choices. When they run out, every choice is the first.
class Choices {
public:
    explicit Choices(std::string_view bytes) : bytes_(bytes) {}

    bool any_left() const { return !bytes_.empty(); }
    std::size_t below(std::size_t count) {
        if (bytes_.empty()) return 0;
        const auto byte = static_cast<unsigned char>(bytes_[0]);
        bytes_.remove_prefix(1);
        return byte % count;
    }
    template <class T>
    T among(std::initializer_list<T> options) {
        return options.begin()[below(options.size())];
    }
    std::vector<double> numbers(std::size_t count) {
        std::vector<double> all(count);
        for (double& number : all) {
            const std::size_t small = below(9);
            number = small < 8 ? static_cast<double>(small)
                               : among<double>({-1, 0.5, 64, 65, 1e6, 0x1p31, 0x1p32, 0x1p52, 0x1p63, -0x1p63,
                                                1e308, NAN, INFINITY});
        }
        return all;
    }

private:
    std::string_view bytes_;
};

void edit(const Hdf5Builder& file, Choices& choose) {
    const std::string name = choose.among({"/A/indptr", "/A/indices", "/A/data", "/A/jc", "/A/ir", "/A/shape",
                                           "/A/b", "/b", "/x0", "/x", "/D"});
    const char* const group = choose.among({"/A", "/", "/b"});
    const hid_t type =
        choose.among({H5T_STD_I64LE, H5T_STD_U64LE, H5T_STD_I32BE, H5T_STD_U8LE, H5T_IEEE_F64LE});
    const hsize_t rows = choose.below(7), columns = choose.below(7);
    switch (choose.below(9)) {
        case 0: return file.dataset(name, choose.numbers(rows), type);
        case 1: return file.dataset(name, choose.numbers(rows * columns), type, {rows, columns});
        case 2: return file.dataset(name, choose.numbers(rows), type, {1, rows, 1});
        case 3: return file.remove(name);
        case 4: return file.complex_dataset(name, rows + 1);
        case 5: return file.unwritten_dataset(name, hsize_t{1} << (rows * 6), columns % 2 == 0);
        case 6: {
            const char* key =
                choose.among({"shape", "h5sparse_shape", "MATLAB_sparse", "krylith_format", "format"});
            return file.numbers(group, key, choose.numbers(rows % 3 + 1));
        }
        case 7: {
            const char* key =
                choose.among({"encoding-type", "h5sparse_format", "format", "MATLAB_class", "shape"});
            return file.text(group, key, choose.among({"csr_matrix", "CSC", "coo", "char", " "}),
                             rows % 2 == 0);
        }
        default: return file.matrix("/b", {3, 1}, {0, 2}, {0, 2}, {1, 2});
    }
}

// HDF5 itself crashes on corrupt files, so it writes sound ones whose contents are wrong.
void hdf5(const std::string& bytes) {
    const io::hdf5::QuietErrors quiet;
    Choices choose(bytes);
    const auto layout = static_cast<io::Layout>(choose.below(3));
    const char* const object = choose.among({"", "/A", "/b", "/D"});
    try {
        const Hdf5Builder file(scratch.path);
        file.matrix("/A", {3, 3}, {0, 2, 3, 5}, {0, 1, 1, 0, 2}, {1, 2, 3, 4, 5});
        file.dataset("/A/jc", {0, 2, 3, 5}, H5T_STD_U64LE);
        file.dataset("/A/ir", {0, 1, 1, 0, 2}, H5T_STD_U64LE);
        while (choose.any_left()) edit(file, choose);
    } catch (const Error&) {
        // An attribute of an object that is not there. The edits before it stand.
    }
    attempt([&] { return io::read_hdf5(one_rank, scratch.path, object, {layout}); });
    attempt(
        [&] { return io::read_hdf5_vectors(one_rank, scratch.path, object, role_for(bytes), wanted_rows); });
}

// The description of a small matrix, and after a zero byte the choices of other arrays.
void binsparse(const std::string& bytes) {
    const std::string json = bytes.substr(0, bytes.find('\0'));
    Choices choose(std::string_view(bytes).substr(std::min(json.size() + 1, bytes.size())));
    {
        const Hdf5Builder file(scratch.path);
        file.dataset("/pointers_to_1", {0, 1, 3, 5}, H5T_STD_U64LE);
        file.dataset("/indices_0", {0, 1, 1, 2, 2}, H5T_STD_U64LE);
        file.dataset("/indices_1", {0, 0, 1, 0, 2}, H5T_STD_U64LE);
        file.dataset("/values", {1, 2, 3, 4, 5});
        const std::size_t kind = choose.below(4);
        if (kind == 0) file.text("/", "binsparse", json);
        if (kind == 1 || kind == 2) file.text_dataset("/binsparse", json + ' ', kind == 1);
        if (kind == 3) file.dataset("/metadata", std::vector<double>(json.begin(), json.end()), H5T_STD_I8LE);
        while (choose.any_left()) {
            const char* name =
                choose.among({"/pointers_to_1", "/indices_0", "/indices_1", "/values", "/fill_value"});
            const hid_t type = choose.among({H5T_STD_I64LE, H5T_STD_U8LE, H5T_IEEE_F64LE});
            file.dataset(name, choose.numbers(choose.below(7)), type);
        }
    }
    attempt([&] { return io::read_hdf5(one_rank, scratch.path, "", {}); });
}

// One block, by itself and then as the chunk of a dataset that may be of another size.
void lzf(const std::string& bytes) {
    if (bytes.empty()) return;
    const std::vector<unsigned char> block(bytes.begin(), bytes.end());
    const std::optional<std::size_t> length = io::decode_lzf(block, nullptr);
    std::vector<unsigned char> decoded(length.value_or(0));
    require(decoded.size() <= block.size() * io::lzf_best_ratio, "a block beats the best ratio");
    if (length) require(io::decode_lzf(block, decoded.data()) == length, "the two passes disagree");
    const unsigned chunk = std::max<std::size_t>(decoded.size() + block.back() % 3, 2) - 1;
    Hdf5Builder(scratch.path).lzf_dataset("/b", chunk, chunk, {bytes});
    attempt([&] {
        Vectors b = io::read_hdf5_vectors(one_rank, scratch.path, "", io::Role::rhs);
        require(chunk <= decoded.size() && std::equal(b.values.begin(), b.values.end(), decoded.begin()),
                "values that the block does not hold");
        return b;
    });
}

// So that a target's time is not spent on Matrix Market, which takes whatever the others do not.
template <bool (*is_mine)(const io::Input&)>
void only(const std::string& bytes) {
    if (is_mine({.start = bytes.substr(0, io::Input::start_bytes)})) as_both(bytes);
}

using Target = void (*)(const std::string&);

Target chosen_target() {
    const std::map<std::string, Target> targets{{"matrix", as_matrix},
                                                {"vector", as_vectors},
                                                {"boeing", only<io::is_harwell_boeing>},
                                                {"petsc", only<io::is_petsc>},
                                                {"tar", archived<false>},
                                                {"numpy", archived<true>},
                                                {"hdf5", hdf5},
                                                {"binsparse", binsparse},
                                                {"lzf", lzf}};
    const char* const name = std::getenv("KRYLITH_FUZZ_TARGET");
    if (const auto found = targets.find(name != nullptr ? name : ""); found != targets.end())
        return found->second;
    std::fputs(
        "set KRYLITH_FUZZ_TARGET to matrix, vector, boeing, petsc, tar, numpy, hdf5, binsparse or lzf\n",
        stderr);
    std::_Exit(2);
}

}  // namespace
}  // namespace krylith::test

// One rank has none, and this spares linking the solver.
void krylith::give_up_nccl(const Communicator&) {}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
    static const auto target = krylith::test::chosen_target();
    target(std::string(bytes, size));
    return 0;
}
