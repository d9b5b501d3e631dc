// Each stage has a folder: paths to bytes (bytes), bytes to rows of cells (tables), columns and
// conventions (layout, with cells), and rows to checked bars (series).
#include "infra/data/reader.hpp"

#include <ml/base/market/data/detail/zone.hpp>

#include "infra/data/cells/messages.hpp"
#include "infra/data/quotes/spreads.hpp"
#include "infra/data/series/cleaning.hpp"
#include "infra/data/series/elapsed.hpp"
#include "infra/data/series/quality.hpp"
#include "infra/data/series/resample.hpp"

namespace ml::data {
namespace {

class Reader {
 public:
  Reader(std::string name, const DataOptions& options)
      : name_(std::move(name)), options_(&options) {}

  // From sources, or from tables that are open.
  Result<ReadReport> run(const auto& sources, UnusedColumns unused, Parallelism parallelism) && {
    ML_ASSIGN_OR_RETURN(
        const absl::TimeZone zone,
        load_zone("data.timezone", options_->timezone.empty() ? "UTC" : options_->timezone));
    ML_ASSIGN_OR_RETURN(
        const Periods periods,
        Periods::parse(options_->interval.empty() ? "1m" : options_->interval, zone));
    ML_RETURN_IF_ERROR(open_inputs(sources));
    set_quotes_aside();
    ML_ASSIGN_OR_RETURN(const Conventions conventions,
                        find_conventions(inputs_, *options_, findings_));
    findings_.decide("zone", concat(zone.name(), ", where a time gives none"));
    choose_unused(unused);
    ML_ASSIGN_OR_RETURN(records_,
                        parse_rows(inputs_, conventions, zone, *options_, parallelism, findings_));
    ML_RETURN_IF_ERROR(clean());
    ML_RETURN_IF_ERROR(adjust_and_resample(periods));
    ML_RETURN_IF_ERROR(add_spreads(periods));
    ML_ASSIGN_OR_RETURN(report_.file.dropped,
                        fill_features(records_, options_->extra_features, name_, findings_));
    return finish();
  }

 private:
  const Layout& layout() const { return inputs_.front().layout; }

  Status open_input(const Source& source, bool is_alone) {
    ML_ASSIGN_OR_RETURN(Table table, open_table(source, *options_));
    return open_input(std::move(table), is_alone);
  }

  Status open_input(Table table, bool is_alone) {
    bool has_rows = is_alone;
    if (!is_alone)
      ML_RETURN_IF_ERROR(table.scan([&](const Row&) {
        has_rows = true;
        return false;
      }));
    if (!has_rows) return not_bars(table.name, ": it is empty");
    Findings findings = findings_;  // a file that is skipped leaves none
    findings.decide("format", table.format);
    ML_ASSIGN_OR_RETURN(Layout found, find_layout(table, *options_, findings));
    if (!inputs_.empty() && found.has_bars() != layout().has_bars()) {
      return fault(name_, ": of ", inputs_.front().table.name, " and ", table.name, " one holds",
                   " trades or quotes and one bars; choose one kind with a pattern, or if those "
                   "are trades set data.rows=trades");
    }
    inputs_.push_back({.table = std::move(table), .layout = std::move(found)});
    findings_ = std::move(findings);
    return ok();
  }

  Status open_inputs(const auto& sources) {
    std::vector<std::string> skipped;
    for (const auto& source : sources) {
      const Status status = open_input(source, sources.size() == 1);
      if (!is_not_bars(status)) ML_RETURN_IF_ERROR(status);
      if (!status.ok()) skipped.push_back(message_of(status));
    }
    if (inputs_.empty()) return fault(skipped.front());
    if (sources.size() > 1) findings_.decide("files", std::to_string(inputs_.size()));
    if (!skipped.empty()) {
      findings_.warn("skipped ", counted(std::ssize(skipped), "file"), " without bars (",
                     skipped.front().substr(0, skipped.front().find("; ")), ")");
    }
    return ok();
  }

  // Where there are trades, they make the bars, and quotes give only the spread.
  void set_quotes_aside() {
    std::ranges::copy_if(inputs_, std::back_inserter(quotes_), &Layout::has_quotes, &Input::layout);
    if (std::ranges::any_of(inputs_, &Layout::has_trades, &Input::layout)) {
      std::erase_if(inputs_, [](const Input& input) { return input.layout.has_only_quotes(); });
    } else if (!quotes_.empty()) {
      findings_.warn(
          "there are no trades, so the bars are of the middle of the quotes, and have no volume");
    }
  }

  // Bars of trades can do without their quotes.
  Status add_spreads(const Periods& periods) {
    if (quotes_.empty()) return ok();
    const EventInputs quotes{
        .inputs = quotes_, .symbols = {options_->symbol}, .options = *options_};
    Result<Records::Values> spreads =
        closing_spreads(records_.bars, periods.length_ns, quotes, findings_);
    if (!spreads.ok() && layout().has_only_quotes()) return spreads.status();
    if (spreads.ok()) {
      add_own_column(kQuotedSpreadColumn, *std::move(spreads));
    } else {
      findings_.warn("the quotes give no spread: ", message_of(spreads.status()));
    }
    return ok();
  }

  // They cost memory, and can be lined up only where the files agree on them.
  void choose_unused(UnusedColumns unused) {
    constexpr std::size_t kMax = 64;
    const bool agree = std::ranges::all_of(inputs_, [&](const Input& input) {
      return input.table.header == inputs_.front().table.header;
    });
    std::vector<std::size_t> columns = layout().unused;
    columns.resize(unused == UnusedColumns::kRead && agree ? std::min(kMax, columns.size()) : 0);
    for (Input& input : inputs_) input.layout.unused = columns;
  }

  Status clean() {
    report_.file.volume_is_base = reconcile_volumes(records_, findings_);
    ML_RETURN_IF_ERROR(resolve_rolls());
    ML_RETURN_IF_ERROR(check_widened());
    const std::int64_t conflicting =
        layout().has_bars() ? merge_duplicate_times(records_, layout().extra.size(), findings_) : 0;
    if (layout().is_guessed) ML_RETURN_IF_ERROR(check_open_and_close(records_, name_));
    if (options_->stamp == Stamp::kEnd && layout().has_bars()) stamp_at_start(records_.bars);
    record_extent(conflicting);
    ML_RETURN_IF_ERROR(report_bad_rows());
    if (findings_.bad.count > 0) drop_impossible(records_);
    drop_stray_volumes(records_.bars, findings_);
    if (layout().has_bars() && join_partial_row(records_, findings_)) {
      --report_.extent.bars;
      report_.extent.last_ns = records_.bars.back().time_ns;
    }
    return ok();
  }

  Status resolve_rolls() {
    if (layout().rolls != Rolls::kNever) ML_RETURN_IF_ERROR(check_contracts(records_, name_));
    if (layout().rolls == Rolls::kAlways ||
        (layout().rolls == Rolls::kIfRare && rolls_rarely(records_)))
      return ok();
    if (records_.contract_names.size() > 1) {
      findings_.decide("rolls", "none; a new instrument_id is one only with data.columns.contract");
    }
    records_.contracts.clear();
    return ok();
  }

  Status check_widened() const {
    const RowCount& widened = findings_.widened;
    if (widened.count < 10 || 2 * widened.count < std::ssize(records_.bars)) return ok();
    return fault(place(widened.first),
                 ": here and in most rows the open or the close is outside the",
                 " range, so the columns seem to be mixed up; name them under data.columns");
  }

  Status report_bad_rows() {
    if (findings_.bad.count == 0) return ok();

    report_.bad_rows = findings_.bad.count;
    if (const std::optional<Place> conflicting_row =
            std::exchange(findings_.conflicting_row, std::nullopt)) {
      findings_.bad.why = concat(short_place(*conflicting_row), " has ", findings_.bad.why,
                                 layout().roles[Role::kOpen] ? "" : " (for trades, set data.rows)",
                                 conflicting_row->table == findings_.bad.first.table
                                     ? ""
                                     : " (for a file for each symbol, give --symbols)");
    }
    report_.first_bad_row = concat(place(findings_.bad.first), ": ", findings_.bad.why);
    if (options_->on_bad_row == OnBadRow::kError) {
      return fault(report_.first_bad_row,
                   "; fix the row, or drop such rows with data.on_bad_row=drop");
    }
    return ok();
  }

  void record_extent(std::int64_t more_bars) {
    const Bars& bars = records_.bars;
    if (bars.empty()) return;
    report_.extent = {.bars = std::ssize(bars) + more_bars,
                      .first_ns = bars.front().time_ns,
                      .last_ns = bars.back().time_ns,
                      .first_close = bars.front().close,
                      .last_close = bars.back().close};
  }

  Status check_interval(const Periods& periods) const {
    const Bars& bars = records_.bars;
    std::int64_t min_ns = bars.size() > 1 ? INT64_MAX : 0;
    for (std::size_t at = 1; at < bars.size(); ++at) {
      min_ns = std::min(min_ns, nanos_between(bars[at - 1].time_ns, bars[at].time_ns));
    }
    if (!layout().has_bars() || min_ns <= periods.length_ns) return ok();
    return fault(name_, ": the bars are ", duration_text(min_ns), " apart, so they cannot make",
                 " bars of ", options_->interval, "; raise data.interval, or leave it out");
  }

  void add_own_column(const char* name, Records::Values values) {
    own_columns_.push_back(name);
    records_.extras.push_back(std::move(values));
  }

  // Adjusts, and then resamples: a longer bar may span a roll.
  Status adjust_and_resample(const Periods& periods) {
    const Bars& bars = records_.bars;
    if (bars.empty()) return ok();
    const bool resamples = !layout().has_bars() || !options_->interval.empty();
    if (resamples && options_->timezone.empty())
      restore_local_dates(records_.bars, layout().has_local_midnights);
    const std::int64_t first_period = periods.start_of(bars.front().time_ns);
    const auto after_first = std::ranges::find_if(
        bars, [&](const Bar& bar) { return periods.start_of(bar.time_ns) != first_period; });
    const std::pair own_closes(std::prev(after_first)->close, bars.back().close);
    if (options_->adjust) {
      Records::Values factors = adjust_prices(records_, findings_);
      if (!factors.empty()) add_own_column(kAdjustmentColumn, std::move(factors));
    }
    if (options_->check_moves) check_moves(records_, findings_);
    ML_RETURN_IF_ERROR(report_bad_rows());
    if (!resamples) return ok();
    ML_RETURN_IF_ERROR(check_interval(periods));
    std::vector aggregations(options_->extra_features.size(), Aggregation::kLast);
    for (const ExtraColumn& column : options_->extra_columns)
      aggregations.push_back(column.aggregation);
    const auto paid = std::ranges::find(aggregations, Aggregation::kSum) - aggregations.begin();
    if (paid < std::ssize(aggregations)) {
      aggregations.resize(records_.extras.size(), Aggregation::kLast);
      aggregations.push_back(Aggregation::kSum);
      add_own_column(kPaidWithinColumn, paid_within(bars, records_.extras[paid], periods));
    }
    findings_.decide("resampled", concat(counted(std::ssize(bars), "row"), " into bars of ",
                                         duration_text(periods.length_ns)));
    resample(records_, periods, std::move(aggregations));
    record_extent(0);
    std::tie(report_.extent.first_close, report_.extent.last_close) = own_closes;
    return ok();
  }

  ReadReport finish() {
    warn(findings_.swapped, "mended", "with base and quote volume swapped");
    warn(findings_.widened, "widened the range of", "to the open or the close");
    warn(findings_.rescaled, "mended", "with prices in another unit");
    warn(findings_.no_volume, "took the volume as 0 in", "without one");
    warn(findings_.no_prices, "dropped", "without prices");
    warn(findings_.repeated, "dropped", "equal to an earlier one");
    warn(findings_.bad, "dropped", "as bad");

    BarFile& file = report_.file;
    file.bars = std::move(records_.bars);
    auto values = records_.extras.begin();
    for (const std::string& name : options_->extra_features) {
      file.extra_features.push_back({name, std::move(*values++)});
    }
    for (const ExtraColumn& column : options_->extra_columns) {
      file.extra_columns.push_back({column.name, std::move(*values++)});
    }
    for (const std::size_t column : layout().unused) {
      report_.unused_columns.push_back(
          {inputs_.front().table.header[column], std::move(*values++)});
    }
    for (const char* name : own_columns_)
      file.extra_columns.push_back({name, std::move(*values++)});
    for (const BarColumn& column : file.extra_features) {
      if (std::ranges::count(options_->trusted_features, column.name) > 0) continue;
      if (const auto warning = look_ahead_warning(file.bars, column)) findings_.warn(*warning);
    }
    const Role volume = layout().volume_from;
    file.volume_is_base |= volume == Role::kQuoteVolume;
    file.volume_is_ticks = volume == Role::kTickVolume || volume == Role::kLots;
    file.dropped += findings_.no_prices.count + findings_.repeated.count + findings_.bad.count;
    file.warnings = std::move(findings_.warnings);
    report_.decisions = std::move(findings_.decisions);
    return std::move(report_);
  }

  std::string place(Place row) const { return inputs_[row.table].table.place(row.number); }

  std::string short_place(Place row) const {
    const std::int64_t number = row.number;
    if (inputs_.size() > 1) return place(row);
    return concat(inputs_.front().table.has_lines ? "line " : "row ", number);
  }

  void warn(const RowCount& rows, std::string_view verb, std::string_view which) {
    if (rows.count == 0) return;
    findings_.warn(verb, " ", counted(rows.count, "row"), " ", which,
                   rows.count == 1 ? " (" : " (first on ", short_place(rows.first),
                   rows.why.empty() ? "" : ": ", rows.why, ")");
  }

  std::string name_;
  const DataOptions* options_;
  std::vector<Input> inputs_;
  std::vector<Input> quotes_;
  Findings findings_;
  Records records_;
  std::vector<const char*> own_columns_;  // the last of its extras
  ReadReport report_;
};

}  // namespace

Result<ReadReport> read_sources(const std::vector<Source>& sources, const std::string& name,
                                const DataOptions& options, UnusedColumns unused,
                                Parallelism parallelism) {
  return Reader(name, options).run(sources, unused, parallelism);
}

Result<ReadReport> read_tables(const std::vector<Table>& tables, const std::string& name,
                               const DataOptions& options) {
  return Reader(name, options).run(tables, UnusedColumns::kSkip, {});
}

}  // namespace ml::data
