// MATLAB's files from v5 to v7, by matio. Those of v7.3 are HDF5.
#include "io/dumps/dumps.hpp"
#include "io/dumps/variable.hpp"
#include "solver/errors.hpp"

#ifdef KRYLITH_HAS_MATIO
#include <mutex>

#include <matio.h>
#include <zlib.h>
#endif

namespace krylith::io {

bool is_matlab(const Input& input) {
    constexpr std::size_t version_at = 124;
    const std::string_view mark =
        std::string_view(input.start).substr(std::min(version_at, input.start.size()), 4);
    return mark == std::string_view("\0\1IM", 4) || mark == std::string_view("\1\0MI", 4);
}

#ifndef KRYLITH_HAS_MATIO

std::vector<Variable> matlab_variables(const Input& input) {
    throw input_error(
        "{}: this build of Krylith has no matio, which reads MATLAB's older files; install it and build "
        "again, or save with -v7.3",
        input.name);
}

#else
namespace {

Error damaged_matlab(const Input& input, std::string_view cause) {
    return input_error("{}: the MATLAB file is damaged or cut short ({}); copy or save it again", input.name,
                       cause);
}

bool inflates(InputStream& stream, std::int64_t bytes) {
    z_stream zlib{};
    if (inflateInit(&zlib) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&zlib, inflateEnd);
    std::vector<Bytef> packed(1 << 16), unpacked(1 << 16);
    int status = Z_OK;
    while (status == Z_OK) {
        if (zlib.avail_in == 0) {
            zlib.next_in = packed.data();
            zlib.avail_in = stream.read(reinterpret_cast<char*>(packed.data()),
                                        std::min<std::size_t>(bytes, packed.size()));
            bytes -= zlib.avail_in;
        }
        zlib.next_out = unpacked.data(), zlib.avail_out = unpacked.size();
        status = inflate(&zlib, Z_NO_FLUSH);
    }
    return status == Z_STREAM_END;
}

// matio reads past both of these faults, and leaves wrong values.
void require_whole_elements(const Input& input) {
    InputStream stream(input);
    const bool is_swapped = input.start[126] == 'M';
    for (std::int64_t at = 128; at < input.bytes;) {
        std::array<std::uint32_t, 2> tag{};
        stream.seek(at);
        stream.read(reinterpret_cast<char*>(tag.data()), sizeof tag);
        for (std::uint32_t& word : tag) word = is_swapped ? __builtin_bswap32(word) : word;
        at += std::int64_t{8} + tag[1];
        if (at > input.bytes) throw damaged_matlab(input, "it ends inside a variable");
        if (tag[0] == MAT_T_COMPRESSED && !inflates(stream, tag[1]))
            throw damaged_matlab(input, "a variable fails its checksum");
    }
}

// Empty for a type that is not a number's.
std::function<double(std::size_t)> numbers_at(const void* data, matio_types type) {
    const auto as = [data]<class T>(T) {
        return [data](std::size_t k) { return static_cast<double>(static_cast<const T*>(data)[k]); };
    };
    switch (type) {
        case MAT_T_DOUBLE: return as(double{});
        case MAT_T_SINGLE: return as(float{});
        case MAT_T_INT8: return as(std::int8_t{});
        case MAT_T_UINT8: return as(std::uint8_t{});
        case MAT_T_INT16: return as(std::int16_t{});
        case MAT_T_UINT16: return as(std::uint16_t{});
        case MAT_T_INT32: return as(std::int32_t{});
        case MAT_T_UINT32: return as(std::uint32_t{});
        case MAT_T_INT64: return as(std::int64_t{});
        case MAT_T_UINT64: return as(std::uint64_t{});
        default: return {};
    }
}

std::function<Complex(std::size_t)> values_at(const void* data, const matvar_t& array,
                                              const std::string& place) {
    const auto* parts = array.isComplex != 0 ? static_cast<const mat_complex_split_t*>(data) : nullptr;
    const auto re = numbers_at(parts != nullptr ? parts->Re : data, array.data_type),
               im = numbers_at(parts != nullptr ? parts->Im : data, array.data_type);
    if (data == nullptr || !re) throw input_error("{}: its values could not be read", place);
    return [=](std::size_t k) { return Complex(re(k), parts != nullptr ? im(k) : 0); };
}

void add_matlab_entries(Entries& entries, const matvar_t& array, const Variable& variable,
                        const std::string& place) {
    if (!variable.is_sparse) {
        const auto value = values_at(array.data, array, place);
        for (GlobalIndex k = 0; k < variable.rows * variable.columns; ++k)
            entries.add_value(k % variable.rows, k / variable.rows, value(k));
        return;
    }
    const auto* sparse = static_cast<const mat_sparse_t*>(array.data);
    if (sparse == nullptr || sparse->jc == nullptr || sparse->njc != variable.columns + 1)
        throw input_error("{}: its columns could not be read", place);
    require_offsets(place, sparse->njc, std::min(sparse->nir, sparse->ndata),
                    [&](GlobalIndex k) { return sparse->jc[k]; });
    if (sparse->jc[variable.columns] == 0) return;
    const auto value = values_at(sparse->data, array, place);
    for (GlobalIndex j = 0; j < variable.columns; ++j)
        for (GlobalIndex p = sparse->jc[j]; p < sparse->jc[j + 1]; ++p)
            add_within(entries, variable, place, sparse->ir[p], j, value(p));
}

void collect_variables(const std::shared_ptr<matvar_t>& array, const std::string& path, const Input& input,
                       std::vector<Variable>& found) {
    if (!array || array->rank != 2 || array->dims == nullptr || array->dims[0] * array->dims[1] == 0) return;
    if (array->class_type == MAT_C_STRUCT && array->dims[0] * array->dims[1] == 1 && array->data != nullptr) {
        for (unsigned k = 0; k < Mat_VarGetNumberOfFields(array.get()); ++k)
            collect_variables({array, Mat_VarGetStructFieldByIndex(array.get(), k, 0)},
                              path + '/' + Mat_VarGetStructFieldnames(array.get())[k], input, found);
    } else if (array->class_type >= MAT_C_SPARSE && array->class_type <= MAT_C_UINT64) {
        const Variable shape{path, array->class_type == MAT_C_SPARSE, array->isComplex != 0,
                             static_cast<GlobalIndex>(array->dims[0]),
                             static_cast<GlobalIndex>(array->dims[1])};
        found.push_back(shape);
        found.back().add_entries = [=, place = input.name + ':' + path](Entries& entries) {
            add_matlab_entries(entries, *array, shape, place);
        };
    }
}

thread_local std::string matio_complaint;

}  // namespace

std::vector<Variable> matlab_variables(const Input& input) {
    require_whole_elements(input);
    static std::once_flag once;  // or it would print its complaints
    std::call_once(once, Mat_LogInitFunc, "krylith", [](int level, char* message) {
        if (level <= MATIO_LOG_LEVEL_CRITICAL) matio_complaint = message;
    });
    matio_complaint.clear();
    const std::unique_ptr<mat_t, int (*)(mat_t*)> file(Mat_Open(input.path.c_str(), MAT_ACC_RDONLY),
                                                       Mat_Close);
    if (!file) throw damaged_matlab(input, "it cannot be opened");
    std::vector<Variable> variables;
    while (matvar_t* next = Mat_VarReadNext(file.get())) {
        const std::shared_ptr<matvar_t> array(next, Mat_VarFree);
        if (next->name != nullptr && *next->name != '\0' && matio_complaint.empty())
            collect_variables(array, std::string("/") + next->name, input, variables);
    }
    if (!matio_complaint.empty()) throw damaged_matlab(input, matio_complaint);
    return variables;
}
#endif

}  // namespace krylith::io
