#include "server/schedule/planner.hpp"

#include <cmath>

namespace ferry::schedule {
namespace {

/// Runs within this distance of a loop's size count as measurements of it.
constexpr double near = 1.1;
/// A device is tried on a loop if it is expected to cost less than this many times the best.
constexpr double worth_a_trial = 2.5;
/// One that has lost is tried again after so many runs of the winner for each of its own.
constexpr uint64_t runs_between_trials = 32;

constexpr double transfer_request_seconds = 20e-6;

/// A split must be expected to cost less than this part of the best single device.
constexpr double split_gain = 0.9;
constexpr double shortest_split_seconds = 2e-3;
constexpr uint64_t work_group = 256;

Sample size_of(const LoopFacts& facts) { return {facts.iterations, facts.operations}; }

LoopFacts resized(LoopFacts facts, const Sample& size) {
  const double factor = size.iterations / facts.iterations;
  facts.bytes *= factor;
  facts.moved_bytes *= factor;
  facts.iterations = size.iterations;
  facts.operations = size.operations;
  return facts;
}

/// The samples in which an iteration had as much to do as it has now.
std::vector<Sample> comparable(std::span<const Sample> samples, const LoopFacts& facts) {
  std::vector<Sample> found;
  for (Sample sample : samples) {
    const double ratio =
        facts.operations / facts.iterations / (sample.operations / sample.iterations);
    sample.seconds *= ratio;
    if (std::abs(std::log(ratio)) < 0.2) found.push_back(sample);
  }
  return found;
}

}  // namespace

std::string_view to_string(Basis basis) {
  constexpr std::string_view names[] = {"policy", "classifier", "predicted", "measured",
                                        "trial",  "balancer",   "split"};
  return names[static_cast<size_t>(basis)];
}

Planner::Planner(Model model, std::vector<Device> devices, Options options)
    : model_(std::move(model)), devices_(std::move(devices)), options_(std::move(options)) {
  for (const Device& device : devices_) {
    const size_t entry = known_.empty() ? threads_device : model_.entry_for(device);
    known_.push_back({entry, model_.devices[entry].seconds_per_byte});
  }
}

double Planner::joules(size_t device, double seconds) const {
  double watts = known_[device].watts.extra();
  for (const Known& known : known_) watts += known.watts.idle;
  return watts * seconds;
}

double Planner::price(size_t device, double seconds) const {
  return options_.objective == Objective::time ? seconds : joules(device, seconds);
}

void Planner::learn_transfer(size_t device, double bytes, double seconds) {
  if (bytes < 1 << 20) return;
  double& rate = known_[device].seconds_per_byte;
  rate += (std::clamp(seconds / bytes, rate / 2, 2 * rate) - rate) / 8;
}

double Planner::moving_seconds(size_t device, double bytes) const {
  if (device == threads_device || bytes <= 0) return 0;
  return transfer_request_seconds + bytes * known_[device].seconds_per_byte;
}

/// The model's time, corrected by how wrong it was about the nearest measured run.
std::vector<Planner::Estimate> Planner::estimate(const Request& request,
                                                 const History& history) const {
  const LoopFacts& facts = request.facts;
  std::vector<Estimate> estimates(devices_.size());
  std::vector<size_t> unseen;
  double hidden_work = 1;
  for (size_t device = 0; device < devices_.size(); ++device) {
    const DeviceModel& model = model_.devices[known_[device].entry];
    double seconds = model.seconds(facts, devices_[device]);
    if (const Sample* sample = history.nearest(devices_[device].name, size_of(facts))) {
      const double distance = sample->distance(size_of(facts));
      const double error =
          sample->seconds / model.seconds(resized(facts, *sample), devices_[device]);
      const double trust = distance < near || !facts.operations_known ? 1 : near / distance;
      seconds *= std::pow(error, trust);
      if (distance < near) estimates[device].runs = sample->runs;
      if (!facts.operations_known) hidden_work = error;
    } else {
      unseen.push_back(device);
    }
    if (request.standings[device].eligible) estimates[device].seconds = seconds;
  }
  // Inner loops of unknown length are as long on any device.
  for (const size_t device : unseen) estimates[device].seconds *= std::max(hidden_work, 1.0);
  return estimates;
}

Plan Planner::plan(const Request& request, const History& history) const {
  const std::vector<Estimate> estimates = estimate(request, history);
  Plan plan;
  for (size_t device = 0; device < devices_.size(); ++device) {
    double fetching = 0;
    for (size_t other = 0; other < devices_.size(); ++other) {
      if (other != device) fetching += moving_seconds(other, request.standings[other].held_bytes);
    }
    const Standing& standing = request.standings[device];
    const double run = estimates[device].seconds;
    // What is taken from a device is likely to go there again.
    plan.costs.push_back({run + 2 * fetching + moving_seconds(device, standing.charged_bytes),
                          devices_[device].demand(request.facts.iterations)});
    plan.expected_seconds.push_back(run + fetching + moving_seconds(device, standing.upload_bytes));
  }
  choose(request, estimates, plan);
  if (request.may_split && options_.splitting != Splitting::never) {
    plan.division = divide(request, history, estimates, plan);
  }
  return plan;
}

void Planner::choose(const Request& request, std::span<const Estimate> estimates,
                     Plan& plan) const {
  std::vector<size_t> ranked;
  for (size_t device = 0; device < devices_.size(); ++device) {
    if (request.standings[device].eligible) ranked.push_back(device);
  }
  const auto cost = [&](size_t device) { return price(device, plan.costs[device].seconds); };
  std::ranges::sort(ranked, {}, [&](size_t device) { return std::pair(cost(device), device); });
  plan.preferred = ranked.front();
  if (ranked.size() == 1) return;

  const auto measured = [&](size_t device) { return estimates[device].runs > 0; };
  plan.basis = std::ranges::all_of(ranked, measured) ? Basis::measured : Basis::predicted;
  // The classifier knows nothing of data that is on a device already, and its choice gives way to
  // a measurement of that choice.
  if (std::ranges::none_of(request.standings, &Standing::held_bytes)) {
    const size_t entry = model_.classify(inputs_of(request.facts), options_.objective);
    const auto choice =
        std::ranges::find(ranked, entry, [&](size_t device) { return known_[device].entry; });
    if (choice != ranked.end() && plan.basis != Basis::measured &&
        (!measured(*choice) || *choice == plan.preferred)) {
      plan.preferred = *choice;
      plan.basis = Basis::classifier;
    }
  }

  const uint64_t runs = estimates[plan.preferred].runs;
  if (runs < 2) return;
  for (const size_t rival : ranked) {
    const uint64_t tries = estimates[rival].runs;
    // A first run is cold, so it proves less.
    const double limit = (tries == 1 ? 2 : 1) * worth_a_trial * cost(plan.preferred);
    if ((tries < 2 || tries * runs_between_trials < runs) && cost(rival) < limit) {
      plan.preferred = rival;
      plan.basis = Basis::trial;
      return;
    }
  }
}

std::optional<Division> Planner::divide(const Request& request, const History& history,
                                        std::span<const Estimate> estimates,
                                        const Plan& plan) const {
  const LoopFacts& facts = request.facts;
  const bool insists = options_.splitting == Splitting::always;
  const double alone = plan.costs[plan.preferred].seconds;
  if (!insists) {
    if (plan.basis == Basis::trial || estimates[plan.preferred].runs < 2 ||
        alone < shortest_split_seconds) {
      return std::nullopt;
    }
    const Sample* past = history.nearest(History::split, size_of(facts));
    if (past != nullptr && past->distance(size_of(facts)) < near && past->runs >= 2 &&
        past->seconds * facts.operations / past->operations >= alone) {
      return std::nullopt;
    }
  }

  double fetching = 0;
  for (size_t device = 0; device < devices_.size(); ++device) {
    fetching += moving_seconds(device, request.standings[device].held_bytes);
  }
  std::vector<size_t> members;
  std::vector<Curve> curves;
  for (size_t index = 0; index < devices_.size(); ++index) {
    if (!request.standings[index].eligible) continue;
    const Device& device = devices_[index];
    Curve curve{comparable(history.of(device.name), facts),
                std::min(1.0, device.width() / facts.iterations)};
    if (curve.samples.empty()) {
      curve.samples = {{facts.iterations, facts.operations, estimates[index].seconds}};
    }
    // What it writes is uploaded, and comes back as it was before and as it is after.
    const double bytes = request.standings[index].upload_bytes + 3 * request.written_bytes;
    curve.overhead = fetching + moving_seconds(index, bytes);
    curve.granule = device.is_gpu ? work_group : 1;
    members.push_back(index);
    curves.push_back(std::move(curve));
  }
  const auto total = static_cast<uint64_t>(facts.iterations);
  if (members.size() < 2 || total < members.size()) return std::nullopt;

  Division found = schedule::divide(curves, total);
  const bool is_whole = std::ranges::max(found.shares) == total;
  if (is_whole && !insists) return std::nullopt;
  Division division{std::vector<uint64_t>(devices_.size()), std::vector<double>(devices_.size())};
  double joules = 0;
  for (size_t i = 0; i < members.size(); ++i) {
    if (is_whole) {
      found.shares[i] = (total + i) / members.size();
      found.seconds[i] = fit_line(curves[i], facts.iterations).seconds(found.shares[i]);
    }
    division.shares[members[i]] = found.shares[i];
    division.seconds[members[i]] = found.seconds[i];
    joules += known_[members[i]].watts.extra() * found.seconds[i];
  }
  const double end = std::ranges::max(found.seconds);
  for (const Known& known : known_) joules += known.watts.idle * end;
  const double cost = options_.objective == Objective::time ? end : joules;
  if (!insists && cost > split_gain * price(plan.preferred, alone)) return std::nullopt;
  return division;
}

}  // namespace ferry::schedule
