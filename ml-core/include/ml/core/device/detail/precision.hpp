#pragma once

#include <c10/core/ScalarType.h>

#include <ml/base/status.hpp>
#include <ml/core/device/device.hpp>
#include <ml/core/device/execution.hpp>

namespace ml {

// kAuto becomes bf16 on a card that has it, else fp16 (which needs loss scaling), and fp32 on a
// CPU. A CPU emulates the other two. A type that the card lacks is a device error.
Result<Precision> resolve_precision(Precision asked, const Capabilities& device);

// Of a resolved precision.
c10::ScalarType scalar_type(Precision precision);

}  // namespace ml
