#include "infra/data/series/parse_rows.hpp"

#include <deque>
#include <future>
#include <utility>

#include "infra/data/cells/messages.hpp"
#include "infra/data/series/cleaning.hpp"
#include "infra/data/series/exposure_order.hpp"
#include "infra/data/series/row_parser.hpp"

namespace ml::data {
namespace {

// Parses the blocks of one input side by side, and joins them in order.
class BlockPipeline {
 public:
  // `whole` has read no time of this input yet.
  BlockPipeline(const RowRules& rules, Parallelism parallelism, ParsedRows& whole)
      : rules_(rules), parallelism_(parallelism), fresh_times_(whole.times), whole_(&whole) {}

  Status run() {
    const Table& table = rules_.input->table;
    if (!table.scan_blocks) return parse_block(table.scan, rules_, *whole_);
    const Status cutting = table.scan_blocks(parallelism_.block_bytes, [&](RowScan block) {
      add(std::move(block));
      return goes_on();
    });
    while (goes_on() && !jobs_.empty()) join_oldest();
    // The cutting runs ahead, so its error counts only if the rows before it have none.
    return goes_on() ? cutting : status_;
  }

 private:
  struct Job {
    RowScan block;
    ParsedRows parsed;
    std::future<Status> done;  // last, since it waits for the thread that uses the others
  };

  bool goes_on() const { return status_.ok() && !rules_.stop_at(*whole_); }

  void add(RowScan block) {
    // The first block needs no thread, and shows how many records the others will have.
    if (!block_records_ || parallelism_.threads == 1) {
      const std::size_t before = whole_->records.size();
      status_ = parse_block(block, rules_, *whole_);
      block_records_ = whole_->records.size() - before;
      return;
    }
    Job& job = jobs_.emplace_back(
        Job{std::move(block), {SymbolFilter(rules_.options->symbol), fresh_times_}});
    job.parsed.records.try_to_reserve(*block_records_ + *block_records_ / 8);
    // Where no thread can be had, the job is done when its result is asked for.
    job.done = std::async(std::launch::async | std::launch::deferred,
                          [this, &job] { return parse_block(job.block, rules_, job.parsed); });
    if (jobs_.size() > parallelism_.threads) join_oldest();
  }

  void join_oldest() {
    Job& job = jobs_.front();
    if (!job.done.get().ok() || !whole_->append(std::move(job.parsed))) {
      status_ = parse_block(job.block, rules_, *whole_);
    }
    jobs_.pop_front();
  }

  RowRules rules_;
  Parallelism parallelism_;
  TimeReader fresh_times_;
  ParsedRows* whole_;
  Status status_;
  std::optional<std::size_t> block_records_;
  std::deque<Job> jobs_;
};

}  // namespace

Result<Records> parse_rows(std::span<const Input> inputs, const Conventions& conventions,
                           absl::TimeZone zone, const DataOptions& options, Parallelism parallelism,
                           Findings& findings) {
  ParsedRows whole{
      .symbols = SymbolFilter(options.symbol), .times = TimeReader({}), .findings = findings};
  Records& records = whole.records;
  std::int64_t rows = 0;
  for (const Input& input : inputs) rows += input.table.expected_rows;
  if (options.symbol.empty()) records.try_to_reserve(rows + rows / 4);

  for (std::int64_t index = 0; index < std::ssize(inputs); ++index) {
    const Input& input = inputs[index];
    const Layout& layout = input.layout;
    const RowRules rules{&input, index, conventions.decimal, &options};
    if (!options.symbol.empty() && !rules.has_symbols() && !layout.roles.are_of_one_symbol) {
      return fault(input.table.name, ": there is no symbol column in which to find ",
                   excerpt(options.symbol),
                   "; leave data.symbol (--symbol) out, or choose among files with --symbols");
    }
    const std::size_t first = records.size();
    whole.times =
        TimeReader({.format = conventions.time_format,
                    .zone = options.timezone.empty() ? std::nullopt : std::optional(zone),
                    .clock_digits = layout.clock_digits,
                    .times_repeat = !layout.has_bars() || layout.roles[Role::kPublisher]});
    ML_RETURN_IF_ERROR(BlockPipeline(rules, parallelism, whole).run());
    if (std::ranges::any_of(options.extra_columns, &ExtraColumn::holds_exposures)) {
      ML_RETURN_IF_ERROR(check_exposures_run_forward<Bar>(std::span(records.bars).subspan(first),
                                                          input.table.name));
    }
    if (!put_oldest_first(records, first)) {
      ML_RETURN_IF_ERROR(check_disorder(std::span(records.bars).subspan(first), input.table.name));
      sort_by_time(records, first);
      whole.findings.warn("the rows were not in order of time, and have been sorted");
    }
  }
  findings = std::move(whole.findings);
  ML_RETURN_IF_ERROR(whole.symbols.finish(inputs.front().table.name, findings));
  records.contract_names = whole.contracts.texts();
  if (inputs.size() > 1 && !put_oldest_first(records, 0)) sort_by_time(records, 0);
  return std::move(records);
}

}  // namespace ml::data
