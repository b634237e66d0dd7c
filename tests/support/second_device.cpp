// A device for tests. Its values lie in host memory and the CPU's kernels work on them, but torch treats it as it
// treats a GPU. It logs each kernel, and each point at which CUDA would make the host wait.
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/resize_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <mutex>

using at::IntArrayRef;
using at::Tensor;
using std::optional;

namespace {

constexpr auto KIND = c10::DeviceType::PrivateUse1;
constexpr c10::DispatchKeySet KEYS(c10::DispatchKey::PrivateUse1);

std::mutex log_lock;
std::string log_text;
thread_local bool in_kernel = false;  // Its copies to the host and back are not the caller's.

void note(const std::string& line) {
  std::lock_guard<std::mutex> held(log_lock);
  if (!in_kernel) log_text += line + "\n";
}

struct Allocator : at::Allocator {
  at::DataPtr allocate(size_t size) override {
    void* memory = size ? aligned_alloc(64, (size + 63) / 64 * 64) : nullptr;
    TORCH_CHECK(memory || !size, "out of memory");
    return {memory, memory, &free, at::Device(KIND, 0)};
  }
  at::DeleterFnPtr raw_deleter() const override { return &free; }
  void copy_data(void* to, const void* from, size_t size) const override { memcpy(to, from, size); }
} allocator;

struct Guard : c10::impl::NoOpDeviceGuardImpl<KIND> {
  c10::Device getDevice() const override { return {KIND, 0}; }
  c10::DeviceIndex deviceCount() const noexcept override { return 0; }  // Or autograd would start a thread for it.
};

struct Hooks : at::PrivateUse1HooksInterface {
  at::Allocator* getPinnedMemoryAllocator() const override { return c10::GetAllocator(at::kCPU); }
  bool isPinnedPtr(const void*) const override { return false; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
};

Tensor empty(IntArrayRef sizes, optional<at::ScalarType> dtype, optional<at::Layout>, optional<at::Device>,
             optional<bool>, optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, &allocator, KEYS, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, optional<at::ScalarType> dtype, optional<at::Layout>,
                     optional<at::Device>, optional<bool>) {
  return at::detail::empty_strided_generic(sizes, strides, &allocator, KEYS, c10::dtype_or_default(dtype));
}

Tensor seen_from_host(const Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  Tensor view = at::from_blob(tensor.data_ptr(), tensor.sizes(), tensor.strides(), tensor.options().device(at::kCPU));
  view._set_conj(tensor.is_conj());
  view._set_neg(tensor.is_neg());
  return view;
}

Tensor copy_from(const Tensor& from, const Tensor& to, bool non_blocking) {
  if (!to.numel()) return to;
  if (to.is_cpu()) note("wait copy to the host");
  else if (!from.is_cpu()) note("kernel aten::copy_");
  else note(non_blocking ? "upload " + std::to_string(to.nbytes()) : "wait blocking copy from the host");
  seen_from_host(to).copy_(seen_from_host(from));
  return to;
}

Tensor resize_and_copy_from(const Tensor& from, const Tensor& to) {
  return copy_from(from, to.sizes() == from.sizes() ? to : at::native::resize_(to, from.sizes()), false);
}

at::Scalar item(const Tensor& tensor) {
  note("wait copy to the host");
  return seen_from_host(tensor).item();
}

Tensor as_strided(const Tensor& tensor, IntArrayRef sizes, IntArrayRef strides, optional<int64_t> offset) {
  return at::native::as_strided_tensorimpl(tensor, sizes, strides, offset);
}

Tensor& set_storage(Tensor& tensor, at::Storage storage, int64_t offset, IntArrayRef sizes, IntArrayRef strides) {
  return at::native::set_storage_cpu_(tensor, storage, offset, sizes, strides);
}

void run_kernel(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::string& name = op.schema().name();
  std::string line = "kernel " + name;
  auto look_at = [&](const Tensor& tensor, bool may_be_a_host_scalar) {
    if (!tensor.defined() || tensor.unsafeGetTensorImpl()->is_wrapped_number()) return;
    TORCH_CHECK(!tensor.is_cpu() || (may_be_a_host_scalar && !tensor.dim()),
                "Expected all tensors to be on the same device, but ", name, " got one on the host");
    line += std::string(" ") + c10::toString(tensor.scalar_type()) + (tensor.is_cpu() ? "@host" : "");
  };
  for (const c10::IValue& argument : torch::jit::last(stack, op.schema().arguments().size())) {
    if (argument.isTensor()) {
      look_at(argument.toTensor(), true);
    } else if (argument.isTensorList()) {
      for (const Tensor& tensor : argument.toTensorVector()) look_at(tensor, false);
    } else if (argument.isOptionalTensorList()) {
      for (const optional<Tensor>& index : argument.toOptionalTensorVector()) {
        if (!index || !index->defined()) continue;
        if (index->is_cpu() && index->numel()) note("wait blocking copy from the host");
        if (!index->is_cpu() && index->scalar_type() == at::kBool) note("wait size of a mask's result");
      }
    }
  }
  note(line);
  bool outer = std::exchange(in_kernel, true);
  try {
    at::native::cpu_fallback(op, stack);
  } catch (const c10::Error& error) {
    in_kernel = outer;
    std::string message = error.what_without_backtrace();
    note("raised " + name + " " + message.substr(0, message.find('\n')));
    throw;
  }
  in_kernel = outer;
}

}  // namespace

REGISTER_ALLOCATOR(KIND, &allocator);
C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

TORCH_LIBRARY_IMPL(aten, PrivateUse1, m) {
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("_copy_from", copy_from);
  m.impl("_copy_from_and_resize", resize_and_copy_from);
  m.impl("resize_", at::native::resize_);
  m.impl("_local_scalar_dense", item);
  m.impl("as_strided", as_strided);
  m.impl("set_.source_Storage_storage_offset", set_storage);
  m.impl("view", at::native::view);
  m.impl("unfold", at::native::unfold);
  m.impl("view_as_real", at::native::view_as_real);
  m.impl("view_as_complex", at::native::view_as_complex);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  for (auto name : {"convolution", "index.Tensor", "_index_put_impl_"})  // Their defaults assume a real backend.
    m.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_kernel>());
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, m) { m.fallback(torch::CppFunction::makeFromBoxedFunction<&run_kernel>()); }

// These would resolve their bit with a copy, and so call themselves.
TORCH_LIBRARY_IMPL(aten, Conjugate, m) { m.impl("_copy_from", torch::CppFunction::makeFallthrough()); }
TORCH_LIBRARY_IMPL(aten, Negative, m) { m.impl("_copy_from", torch::CppFunction::makeFallthrough()); }

// The lines since the last call.
extern "C" const char* take_log() {
  static std::string taken;
  std::lock_guard<std::mutex> held(log_lock);
  taken = std::exchange(log_text, "");
  return taken.c_str();
}
