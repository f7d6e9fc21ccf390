#include "solver/core/description.hpp"

#include "solver/core/registry.hpp"

namespace krylith {
namespace {

// The options of what lies at `path` are named "path.NAME".
Description described_at(const std::string& path, std::string_view method, const Parameters& given) {
    const Factory& factory = factory_of(method);
    Description description{factory.name};
    for (const Parameter& parameter : factory.parameters) {
        if (const auto found = given.find(path + '.' + parameter.name); found != given.end())
            description.parameters[parameter.name] = found->second;
        else if (!parameter.words.empty())
            description.parameters[parameter.name] = parameter.words.front();
        else if (parameter.standard)
            description.parameters[parameter.name] = *parameter.standard;
    }
    for (const Role& role : factory.roles) {
        const std::string part = path + '.' + role.name;
        const auto found = given.find(part);
        description.parts.push_back(described_at(
            part, found != given.end() ? std::get<std::string>(found->second) : role.standard, given));
    }
    return description;
}

}  // namespace

double Description::number(std::string_view name, double otherwise) const {
    const auto found = parameters.find(name);
    return found != parameters.end() ? std::get<double>(found->second) : otherwise;
}

std::string Description::word(std::string_view name) const {
    const auto found = parameters.find(name);
    return found != parameters.end() ? std::get<std::string>(found->second) : "";
}

Description described(std::string_view method, const Parameters& of_parts) {
    return described_at(std::string(method), method, of_parts);
}

}  // namespace krylith
