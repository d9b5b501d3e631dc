#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <ml/core/models/catalog.hpp>
#include <ml/runtime/bundle.hpp>

namespace ml {

struct ExportOptions {
  bool onnx = false;
  bool int8 = false;
  int aware_updates = 0;  // of quantization-aware training; above 0 it implies int8
  std::optional<runtime::PrivateKey> signer;
  bool replace = false;
};

// What int8 changes on the validation span.
struct QuantizationEffect {
  std::int64_t bars = 0;
  double action_agreement = 0;  // with fp32, in the situations that fp32 gets into
  double exposure_agreement = 0;
  double fp32_net_log_return = 0;
  double int8_net_log_return = 0;
};

struct ExportSummary {
  std::filesystem::path folder;
  runtime::Bundle bundle;
  bool is_signed = false;
  std::optional<QuantizationEffect> quantization;
  std::vector<std::string> warnings;
};

// Writes a run's best checkpoint as a bundle, with what still holds of its verdict. A study stands
// for its best/ or final/. Only int8 needs the run's data.
Result<ExportSummary> export_bundle(const std::filesystem::path& run, const Catalog& catalog,
                                    const std::filesystem::path& folder,
                                    const ExportOptions& options = {});

std::string to_text(const ExportSummary& summary);
std::string to_json(const ExportSummary& summary);

}  // namespace ml
