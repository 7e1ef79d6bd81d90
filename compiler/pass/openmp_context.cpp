// Makes functions that run a region's code on the variables in its context.
#include "compiler/pass/openmp_context.hpp"

#include "compiler/pass/source_facts.hpp"

namespace ferry::pass {

using namespace llvm;

Function* RegionContext::add_helper(StringRef suffix, ArrayRef<Type*> more) const {
  SmallVector<Type*> parameters{PointerType::getUnqual(region->getContext())};
  append_range(parameters, more);
  const std::string helper_name = name + " " + suffix.str();
  Function* helper = add_function(*region, helper_name, parameters);
  add_facts(*helper, json::Object{{"name", helper_name}, {"role", "helper"}});
  return helper;
}

Function* RegionContext::add_copy(StringRef suffix, ArrayRef<Type*> more) const {
  Function* copy = add_helper(suffix, more);
  Builder builder(only_return(*copy));
  const auto in_frame = [&](Value* value) {
    Value* place = add_local(builder, value->getType());
    builder.CreateStore(value, place);
    return place;
  };
  SmallVector<Value*> arguments{in_frame(builder.getInt32(0)), in_frame(builder.getInt32(0))};
  for (unsigned index = 0; index < by_value.size(); ++index) {
    Value* field = builder.CreateLoad(type->getElementType(index),
                                      builder.CreateStructGEP(type, copy->getArg(0), index));
    arguments.push_back(by_value[index] ? in_frame(field) : field);
  }
  inline_call(*builder.CreateCall(region, arguments));
  return copy;
}

}  // namespace ferry::pass
