// Turns postfix formulas into infix text.
#include "profiler/footprint/formula_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <vector>

namespace ferry {
namespace {

enum class Binding : uint8_t { sum, product, atom };

struct Text {
  std::string text;
  Binding binding = Binding::atom;
  std::optional<double> constant = std::nullopt;

  std::string within(Binding outer) const { return binding < outer ? "(" + text + ")" : text; }
};

std::string number_text(double number) {
  const bool whole = number == std::floor(number) || std::fabs(number) >= 100;
  return whole && std::fabs(number) < 1e15 ? fmt::format("{:.0f}", number)
                                           : fmt::format("{:.3g}", number);
}

std::string argument_text(size_t index, std::span<const std::string> names) {
  return index < names.size() && !names[index].empty() ? names[index] : fmt::format("arg{}", index);
}

/// What a load from the constant `address` gives, if that lies in a variable with a name.
std::optional<std::string> variable_text(double address, const FunctionProfile& function) {
  for (const ContextObject& object : function.objects) {
    const double skipped = address - object.offset.value_or(0);
    if (object.symbol.empty() || !object.offset || skipped < 0 || skipped >= object.size) continue;
    if (object.size <= sizeof(uint32_t)) return object.symbol;
    return fmt::format("[{} + {}]", object.symbol, skipped);
  }
  return std::nullopt;
}

Text operation_text(Operation operation, std::span<const Text> operands) {
  const auto infix = [&](std::string_view symbol, Binding right) {
    return Text{fmt::format("{}{}{}", operands[0].within(Binding::product), symbol,
                            operands[1].within(right)),
                Binding::product};
  };
  switch (operation) {
    case Operation::add:
      if (operands[1].text.starts_with('-')) {
        return {operands[0].text + " - " + operands[1].text.substr(1), Binding::sum};
      }
      return {operands[0].text + " + " + operands[1].text, Binding::sum};
    case Operation::multiply:
      if (operands[0].text == "-1") {
        return {"-" + operands[1].within(Binding::product), Binding::product};
      }
      return infix("*", Binding::product);
    case Operation::quotient:
      return {"(" + infix("/", Binding::atom).text + ")"};
    case Operation::modulo:
      return {"(" + infix("%", Binding::atom).text + ")"};
    case Operation::less:
      return {"(" + operands[0].text + " < " + operands[1].text + ")"};
    case Operation::load8:
    case Operation::load16:
    case Operation::load32:
      return {"[" + operands[0].text + "]"};
    default: {
      std::vector<std::string_view> texts;
      for (const Text& operand : operands) texts.push_back(operand.text);
      return {fmt::format("{}({})", info(operation).name, fmt::join(texts, ", "))};
    }
  }
}

}  // namespace

std::string to_text(const Expression& formula, const FunctionProfile& function) {
  std::vector<Text> stack;
  for (const Expression::Step& step : formula.steps()) {
    if (step.operation == Operation::constant) {
      stack.push_back({number_text(step.number), Binding::atom, step.number});
    } else if (step.operation < Operation::stack_pointer) {
      stack.push_back({argument_text(static_cast<size_t>(step.number), function.parameter_names)});
    } else {
      const size_t operands = info(step.operation).operands;
      Text text = operation_text(step.operation, std::span(stack).last(operands));
      const bool loads = step.operation >= Operation::load8 && step.operation <= Operation::load32;
      if (loads && stack.back().constant) {
        text.text = variable_text(*stack.back().constant, function).value_or(text.text);
      }
      stack.resize(stack.size() - operands);
      stack.push_back(std::move(text));
    }
  }
  return stack.empty() ? "?" : stack.back().text;
}

}  // namespace ferry
