#include "tests/support/support.hpp"

#include <cstdlib>
#include <fstream>
#include <limits>
#include <sstream>
#include <utility>

#include "solver/comm/transport.hpp"
#include "solver/option_table.hpp"
#include "tests/support/required.hpp"

namespace krylith::test {
namespace {

std::filesystem::path folder_from(const char* variable, const char* built_in) {
    const char* value = std::getenv(variable);
    return value != nullptr ? value : built_in;
}

bool has_device = false;  // in the test that is running

}  // namespace

const Communicator& world() {
    // Never destroyed, since CUDA ends before static objects do.
    static const Communicator& comm = *new Communicator([] {
        Communicator plain(MPI_COMM_WORLD);
        const char* transport = std::getenv("KRYLITH_TEST_TRANSPORT");
        if (transport == nullptr) return plain;
        Settings options;
        set_options(options, std::string("transport=") + transport);
        return connect(plain, Device::gpu(0), options.transport);
    }());
    return comm;
}

const TestDevice& OnEachDevice::device() {
    static const TestDevice cpu(Device::cpu());
    if (!on_gpu()) return cpu;
    static const TestDevice gpu(Device::gpu(0));
    return gpu;
}

void OnEachDevice::SetUp() {
    try {
        device();
        has_device = true;
    } catch (const DeviceError& error) {
        skip_without_gpu(error.what());
    }
}

void OnEachDevice::TearDown() {
    if (!std::exchange(has_device, false)) return;
    device().limit_memory(std::numeric_limits<std::size_t>::max());
    device().poison_allocations(false);
}

std::string device_name(const testing::TestParamInfo<bool>& info) { return info.param ? "gpu" : "cpu"; }

Error error_of(const std::function<void()>& work) {
    Error thrown(ErrorKind::input, "");
    try {
        work();
        ADD_FAILURE() << "no error was thrown";
    } catch (const Error& error) {
        thrown = error;
    }
    std::string on_root = thrown.what();
    world().broadcast(on_root);
    EXPECT_EQ(thrown.what(), on_root);
    return thrown;
}

ScratchFolder::ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "krylith-test-XXXXXX";
    if (world().is_root() && mkdtemp(name.data()) == nullptr) ADD_FAILURE() << "cannot create " << name;
    world().broadcast(name);
    folder_ = name;
}

ScratchFolder::~ScratchFolder() {
    MPI_Barrier(world().handle());
    std::error_code ignored;
    if (world().is_root()) std::filesystem::remove_all(folder_, ignored);
}

std::string ScratchFolder::write(const std::string& name, const std::string& text) const {
    world().agree();
    if (world().is_root()) std::ofstream(path(name), std::ios::binary) << text;
    world().agree();
    return path(name);
}

std::string ScratchFolder::read(const std::string& name) const {
    world().agree();
    std::ostringstream text;
    text << std::ifstream(path(name), std::ios::binary).rdbuf();
    world().agree();
    return text.str();
}

std::filesystem::path project_file(const std::string& relative) {
    return folder_from("KRYLITH_SOURCE_DIR", KRYLITH_SOURCE_DIR) / relative;
}

std::filesystem::path outside_data(const std::string& relative) {
    std::filesystem::path path = folder_from("KRYLITH_TEST_DATA", KRYLITH_TEST_DATA) / relative;
    if (is_required("data") && !std::filesystem::exists(path))
        ADD_FAILURE() << "KRYLITH_TEST_REQUIRE asks for the data, and " << path << " is missing";
    return path;
}

RowBlock rows_of(const Dense& matrix) {
    RowBlock A{Partition::even(world(), std::ssize(matrix)), matrix.empty() ? 0 : std::ssize(matrix[0])};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        for (GlobalIndex j = 0; j < A.columns; ++j) {
            if (matrix[i][j] == 0) continue;
            A.column.push_back(j);
            A.value.push_back(matrix[i][j]);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

Vectors share_of(const std::vector<double>& whole, const Partition& partition) {
    return {partition, 1, {whole.begin() + partition.first(), whole.begin() + partition.end()}};
}

Dense dense(const RowBlock& A) {
    std::vector<double> share(A.rows() * A.columns);
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            share[i * A.columns + A.column[p]] += A.value[p];
    const std::vector<double> all = whole(share);
    Dense matrix;
    for (GlobalIndex i = 0; i < A.partition.total(); ++i)
        matrix.emplace_back(all.begin() + i * A.columns, all.begin() + (i + 1) * A.columns);
    return matrix;
}

std::vector<double> whole(std::span<const double> share) {
    std::vector<double> all = world().gather(share);
    world().broadcast(all);
    return all;
}

}  // namespace krylith::test
