#include "infra/data/tables/arrow_table.hpp"

#if ML_ARROW

#include <algorithm>
#include <optional>

#include <absl/time/civil_time.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include "infra/data/cells/names.hpp"
#include "infra/text/json.hpp"
#include "infra/text/strings.hpp"

namespace ml::data {
namespace {

using Array = std::shared_ptr<arrow::Array>;

// Of a column of pandas' periods, and else empty.
std::string frequency_of(const arrow::Field& field) {
  std::string name;
  std::string details;
  // In a process with pandas, Arrow knows the type, and takes its notes off the field.
  if (const auto* known = dynamic_cast<const arrow::ExtensionType*>(field.type().get())) {
    name = known->extension_name();
    details = known->Serialize();
  } else if (const auto& notes = field.metadata()) {
    name = notes->Get("ARROW:extension:name").ValueOr("");
    details = notes->Get("ARROW:extension:metadata").ValueOr("");
  }
  if (name != "pandas.period") return "";
  const Json type = Json::parse(details, nullptr, false);
  return type.contains("freq") && type["freq"].is_string() ? type["freq"].get<std::string>() : "?";
}

// The start of a period that pandas stores as its count since 1970. `frequency` is such as D, 5min,
// W-FRI or Q-DEC. Empty for one that is under a second or unknown.
std::optional<absl::CivilSecond> start_of_period(std::string_view frequency, std::int64_t ordinal) {
  constexpr std::int64_t kMaxOrdinal = 1LL << 40U;
  if (ordinal < -kMaxOrdinal || ordinal > kMaxOrdinal) return std::nullopt;
  frequency.remove_prefix(leading_digits(frequency));  // a multiple still counts in its unit
  const std::string_view unit = frequency.substr(0, frequency.find('-'));
  const std::string_view end = frequency.substr(std::min(unit.size() + 1, frequency.size()));
  const auto day = [](std::int64_t days) { return absl::CivilDay(1970) + days; };
  const auto month = [](std::int64_t months) { return absl::CivilMonth(1970) + months; };

  if (unit == "s" || unit == "S") return absl::CivilSecond(1970) + ordinal;
  if (unit == "min" || unit == "T") return absl::CivilMinute(1970) + ordinal;
  if (unit == "h" || unit == "H") return absl::CivilHour(1970) + ordinal;
  if (unit == "D") return day(ordinal);
  if (unit == "M") return month(ordinal);
  if (unit == "Q") return month((3 * ordinal) + month_named(end) - 12);
  if (unit == "Y" || unit == "A") return month((12 * ordinal) + month_named(end) - 12);
  if (unit == "B") {
    const std::int64_t weekday = (((ordinal + 3) % 5) + 5) % 5;  // 1970 began on a Thursday
    return day(((ordinal + 3 - weekday) / 5 * 7) + weekday - 3);
  }
  const std::size_t last_day = std::string_view("SUNMONTUEWEDTHUFRISAT").find(end);
  if (unit != "W" || last_day == kNowhere) return std::nullopt;
  return day((7 * ordinal) + static_cast<std::int64_t>(last_day / 3) - 10);
}

// Null where Arrow has no such cast.
Array cast(const Array& array, const std::shared_ptr<arrow::DataType>& type) {
  arrow::Result<Array> result = arrow::compute::Cast(*array, type);
  if (result.status().IsOutOfMemory()) throw std::bad_alloc();
  return std::move(result).ValueOr(nullptr);
}

// One column of a batch. Integers, floats, dates and timestamps are typed, and other types are
// text. So is a decimal, whose digits give the nearest double where Arrow's cast does not. A type
// that has no text is empty.
class ArrowColumn {
 public:
  ArrowColumn(Array array, const arrow::Field& field) : frequency_(frequency_of(field)) {
    if (array->type_id() == arrow::Type::DICTIONARY) {
      dictionary_ = std::static_pointer_cast<arrow::DictionaryArray>(array);
      array = dictionary_->dictionary();
    }
    const arrow::Type::type id = array->type_id();
    if (!frequency_.empty()) {
      read_as(Kind::kPeriod, cast(array, arrow::int64()));
    } else if (arrow::is_floating(id)) {
      read_as(Kind::kReal, cast(array, arrow::float64()));
    } else if (arrow::is_signed_integer(id)) {
      read_as(Kind::kSigned, cast(array, arrow::int64()));
    } else if (arrow::is_unsigned_integer(id)) {
      read_as(Kind::kUnsigned, cast(array, arrow::uint64()));
    } else if (id == arrow::Type::DATE32 || id == arrow::Type::DATE64) {
      time_.is_date = true;
      read_as(Kind::kTime, cast(array, arrow::timestamp(arrow::TimeUnit::SECOND)));
    } else if (id == arrow::Type::TIMESTAMP) {
      constexpr std::array kPerSecond = {1, 1000, 1'000'000, 1'000'000'000};
      const auto& type = dynamic_cast<const arrow::TimestampType&>(*array->type());
      // The counts are of UTC whatever the zone, which then need not be known.
      time_ = {.per_second = kPerSecond.at(type.unit()), .is_utc = !type.timezone().empty()};
      read_as(Kind::kTime, array);
    } else {
      read_as(Kind::kText, cast(array, arrow::large_utf8()));
    }
  }

  // Sets at most one of the two, and clears the rest.
  void read(std::int64_t row, std::string_view& text, TypedCell& typed) {
    text = {};
    typed.set({});
    if (dictionary_ && dictionary_->IsNull(row)) return;
    if (dictionary_) row = dictionary_->GetValueIndex(row);
    if (!values_ || values_->IsNull(row)) return;
    switch (kind_) {
      case Kind::kReal:
        return typed.set(value_at<double>(row));
      case Kind::kSigned:
        return typed.set(value_at<std::int64_t>(row));
      case Kind::kUnsigned:
        return typed.set(whole_number(value_at<std::uint64_t>(row)));
      case Kind::kTime:
        time_.count = value_at<std::int64_t>(row);
        return typed.set(time_);
      case Kind::kPeriod: {
        const auto start = start_of_period(frequency_, value_at<std::int64_t>(row));
        text = period_ = start ? absl::FormatCivilTime(*start) : "a period of " + frequency_;
        return;
      }
      case Kind::kText:
        text = trim(static_cast<const arrow::LargeStringArray&>(*values_).GetView(row));
    }
  }

 private:
  enum class Kind : std::uint8_t { kReal, kSigned, kUnsigned, kTime, kPeriod, kText };

  void read_as(Kind kind, Array values) {
    kind_ = kind;
    values_ = std::move(values);
  }

  template <class T>
  T value_at(std::int64_t row) const {
    return values_->data()->GetValues<T>(1)[row];
  }

  std::string frequency_;
  std::string period_;
  std::shared_ptr<arrow::DictionaryArray> dictionary_;  // then `values_` are its values
  Kind kind_ = Kind::kText;
  Array values_;
  Timestamp time_;
};

// `number` is that of the last row visited.
bool visit_rows(const arrow::RecordBatch& batch, std::int64_t& number, const RowVisitor& visit) {
  std::vector<ArrowColumn> columns;
  columns.reserve(batch.num_columns());
  for (int at = 0; at < batch.num_columns(); ++at) {
    columns.emplace_back(batch.column(at), *batch.schema()->field(at));
  }
  std::vector<std::string_view> cells(columns.size());
  std::vector<TypedCell> typed(columns.size());
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    for (std::size_t at = 0; at < cells.size(); ++at) columns[at].read(row, cells[at], typed[at]);
    if (!visit({++number, cells, typed})) return false;
  }
  return true;
}

// As Abseil names it.
std::string zone_of(const arrow::Schema& schema) {
  for (const auto& field : schema.fields()) {
    const auto* type = dynamic_cast<const arrow::TimestampType*>(field->type().get());
    if (type == nullptr) continue;
    const std::string& zone = type->timezone();
    return zone.find(':') == kNowhere ? zone : concat("Fixed/UTC", zone, ":00");
  }
  return "";
}

}  // namespace

Table arrow_table(std::string name, std::string format, const arrow::Schema& schema,
                  BatchScan batches) {
  const auto holds_floats = [](const auto& field) { return is_floating(*field->type()); };
  return {.name = std::move(name),
          .format = std::move(format),
          .header = schema.field_names(),
          .has_plain_numbers = std::ranges::any_of(schema.fields(), holds_floats),
          .zone = zone_of(schema),
          .scan = [batches = std::move(batches)](const RowVisitor& visit) {
            std::int64_t number = 0;
            return batches(
                [&](const arrow::RecordBatch& batch) { return visit_rows(batch, number, visit); });
          }};
}

}  // namespace ml::data

#endif
