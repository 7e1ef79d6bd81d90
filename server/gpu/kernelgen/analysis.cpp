#include "server/gpu/kernelgen/analysis.hpp"

#include <algorithm>
#include <cmath>

#include "common/base/text.hpp"
#include "server/gpu/kernelgen/analysis.pb.h"

namespace ferry::opencl {
namespace {

constexpr size_t max_name_bytes = 80;
constexpr size_t max_reason_bytes = 400;
constexpr size_t max_obstacles = 256;
/// The scheduler multiplies counts by sizes, and its products must stay finite.
constexpr double max_feature = 1e30;

void require(bool condition) {
  if (!condition) fail("its analysis is malformed");
}

std::string shown(std::string_view text, size_t most) { return printable(text.substr(0, most)); }

void put_formula(const Expression& formula, Analysis::Formula& message) {
  for (const Expression::Step& step : formula.steps()) {
    message.add_operations(static_cast<uint32_t>(step.operation));
    message.add_numbers(step.number);
  }
}

Expression get_formula(const Analysis::Formula& message) {
  require(message.operations_size() == message.numbers_size());
  if (message.operations().empty()) return {};
  std::vector<Expression::Step> steps;
  for (int i = 0; i < message.operations_size(); ++i) {
    require(message.operations(i) < operations().size());
    steps.push_back({static_cast<Operation>(message.operations(i)), message.numbers(i)});
  }
  std::optional<Expression> formula = Expression::from_steps(std::move(steps));
  require(formula.has_value());
  return std::move(*formula);
}

Analysis parse(const std::string& bytes, Analysis::KindCase kind) {
  Analysis analysis;
  require(analysis.ParseFromString(bytes));
  if (analysis.has_refusal()) {
    require(!analysis.refusal().empty());
    throw Unsuitable(shown(analysis.refusal(), max_reason_bytes));
  }
  require(analysis.kind_case() == kind);
  return analysis;
}

}  // namespace

std::string serialize_profile(const KernelProfile& profile, const std::string& name) {
  const FunctionProfile& body = profile.body();
  Analysis analysis;
  Analysis::Profile& message = *analysis.mutable_profile();
  message.set_name(name.substr(0, max_name_bytes));
  message.mutable_features()->Add(body.features.counts.begin(), body.features.counts.end());
  message.set_loop_depth(body.features.loop_depth);
  put_formula(body.cost, *message.mutable_cost());
  message.set_cost_known(body.cost_known);
  for (const ContextObject& object : body.objects) {
    Analysis::Object& entry = *message.add_objects();
    entry.set_read(object.read);
    entry.set_write(object.write);
    entry.set_element_size(object.element_size);
    put_formula(object.address, *entry.mutable_address());
    put_formula(object.extent, *entry.mutable_extent());
  }
  return analysis.SerializeAsString();
}

KernelProfile parse_kernel_profile(const std::string& bytes) {
  const Analysis analysis = parse(bytes, Analysis::kProfile);
  const Analysis::Profile& message = analysis.profile();
  FunctionProfile body;
  require(std::cmp_equal(message.features_size(), body.features.counts.size()) &&
          std::cmp_less_equal(message.objects_size(), profile_limits::objects));
  body.name = shown(message.name(), max_name_bytes);
  std::ranges::transform(message.features(), body.features.counts.begin(), [](double count) {
    return std::isnan(count) ? 0 : std::clamp(count, 0.0, max_feature);
  });
  body.features.loop_depth = message.loop_depth();
  body.cost = get_formula(message.cost());
  body.cost_known = message.cost_known();
  for (const Analysis::Object& entry : message.objects()) {
    ContextObject& object = body.objects.emplace_back();
    object.read = entry.read();
    object.write = entry.write();
    object.element_size = entry.element_size();
    object.address = get_formula(entry.address());
    object.extent = get_formula(entry.extent());
  }
  return KernelProfile(std::move(body));
}

std::string serialize_source(const KernelSource& source) {
  Analysis analysis;
  Analysis::Source& message = *analysis.mutable_source();
  message.set_text(source.text);
  message.mutable_entries()->Add(source.entries.begin(), source.entries.end());
  for (const std::string& reason : source.obstacles) {
    message.add_obstacles(reason.substr(0, max_reason_bytes));
  }
  for (const PageSpan run : source.tables.runs()) {
    message.add_tables(run.first);
    message.add_tables(run.end);
  }
  message.set_stack_size(source.stack_size);
  message.set_call_depth(source.call_depth);
  message.set_needs_f64(source.needs_f64);
  message.set_uses_atomics(source.uses_atomics);
  message.set_omits_code(source.omits_code);
  return analysis.SerializeAsString();
}

KernelSource parse_kernel_source(const std::string& bytes) {
  Analysis analysis = parse(bytes, Analysis::kSource);
  Analysis::Source& message = *analysis.mutable_source();
  KernelSource source;
  source.text = std::move(*message.mutable_text());
  source.entries.assign(message.entries().begin(), message.entries().end());
  for (const std::string& reason : message.obstacles()) {
    require(!reason.empty());
    if (source.obstacles.size() == max_obstacles) break;
    source.obstacles.push_back(shown(reason, max_reason_bytes));
  }
  const auto& tables = message.tables();
  require(tables.size() % 2 == 0 && std::ranges::is_sorted(tables));
  for (int i = 0; i < tables.size(); i += 2) {
    require(page_address(tables[i + 1]) <= uint64_t{max_memory_pages} * page_size);
    source.tables.add({tables[i], tables[i + 1]});
  }
  source.stack_size = message.stack_size();
  source.call_depth = message.call_depth();
  source.needs_f64 = message.needs_f64();
  source.uses_atomics = message.uses_atomics();
  source.omits_code = message.omits_code();
  return source;
}

std::string serialize_refusal(const std::string& reason) {
  Analysis analysis;
  analysis.set_refusal(reason);
  return analysis.SerializeAsString();
}

}  // namespace ferry::opencl
