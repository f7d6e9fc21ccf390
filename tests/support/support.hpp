#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <krylith/error.hpp>

#include "solver/matrix/system.hpp"
#include "tests/support/test_device.hpp"

// Every test runs on all the ranks that the test program was started with.
namespace krylith::test {

// Connected by KRYLITH_TEST_TRANSPORT, if that names one; it needs a GPU.
const Communicator& world();

// A suite that runs once on the CPU and once on the GPU, where it is skipped if there is none:
//   using Suite = OnEachDevice;
//   INSTANTIATE_TEST_SUITE_P(, Suite, each_device(), device_name);
class OnEachDevice : public testing::TestWithParam<bool> {
protected:
    void SetUp() override;
    void TearDown() override;
    static bool on_gpu() { return GetParam(); }
    static const TestDevice& device();
};
inline auto each_device() { return testing::Bool(); }
std::string device_name(const testing::TestParamInfo<bool>& info);

// The error that `work` throws. Fails the test if it throws none, or not the same on every rank.
Error error_of(const std::function<void()>& work);

// A folder that all ranks share, removed at the end of the test.
class ScratchFolder {
public:
    ScratchFolder();
    ~ScratchFolder();
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;

    std::string path(const std::string& name) const { return folder_ / name; }
    // Writes a file and returns its path.
    std::string write(const std::string& name, const std::string& text) const;
    std::string read(const std::string& name) const;

private:
    std::filesystem::path folder_;
};

// A path in the project's source tree, such as "data/x.mtx".
std::filesystem::path project_file(const std::string& relative);
// A path in the third-party test data, which may be absent.
std::filesystem::path outside_data(const std::string& relative);

using Dense = std::vector<std::vector<double>>;
// This rank's share of a small matrix, zeros left out, or of a vector.
RowBlock rows_of(const Dense& matrix);
Vectors share_of(const std::vector<double>& whole, const Partition& partition);
// The whole, on every rank.
Dense dense(const RowBlock& A);
std::vector<double> whole(std::span<const double> share);

}  // namespace krylith::test
