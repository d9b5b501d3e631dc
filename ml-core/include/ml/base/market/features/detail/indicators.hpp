#pragma once

#include <array>
#include <cstdint>

#include <ml/base/market/data/bars.hpp>

// Streaming indicators. update() takes the next bar in constant time, without allocating, and
// returns the new value. Before a full period has passed, it is the value of the bars so far.
// serialize() shows a StateArchive all that update() changes.
namespace ml {

// An exponential average that starts as the plain mean of its first `period` values.
class Average {
 public:
  static constexpr Average exponential(int period) { return {period, 2.0 / (period + 1)}; }
  static constexpr Average wilder(int period) { return {period, 1.0 / period}; }

  double update(double x) {
    value_ += (x - value_) * (seen_ < period_ ? 1.0 / ++seen_ : rate_);
    return value_;
  }

  double value() const { return value_; }
  bool ready() const { return seen_ == period_; }
  void serialize(auto& archive) { archive(seen_, value_); }

 private:
  constexpr Average(int period, double rate) : period_(period), rate_(rate) {}

  int period_;
  int seen_ = 0;
  double rate_;
  double value_ = 0;
};

// The last kLength values. Until there are that many, the first stands in for the missing ones.
template <int kLength>
class Window {
 public:
  void push(double x) {
    if (pushed_ == 0) values_.fill(x);
    values_[pushed_++ % kLength] = x;
  }

  // ago(0) is the newest.
  double ago(int lag) const { return values_[(pushed_ + kLength - 1 - lag) % kLength]; }
  bool empty() const { return pushed_ == 0; }
  void serialize(auto& archive) { archive(values_, pushed_); }

 private:
  std::array<double, kLength> values_{};
  std::uint64_t pushed_ = 0;
};

// The relative strength index, from 0 to 100. Flat prices give 50.
class Rsi {
 public:
  explicit Rsi(int period = 14) : gain_(Average::wilder(period)), loss_(gain_) {}
  double update(double close);
  void serialize(auto& archive) { archive(gain_, loss_, closes_); }

 private:
  Average gain_;
  Average loss_;
  Window<2> closes_;
};

// The average true range.
class Atr {
 public:
  explicit Atr(int period = 14) : range_(Average::wilder(period)) {}
  double update(const Bar& bar);
  void serialize(auto& archive) { archive(range_, last_close_); }

 private:
  Average range_;
  Window<1> last_close_;
};

// The average directional index, from 0 to 100.
class Adx {
 public:
  explicit Adx(int period = 14) : up_(Average::wilder(period)), down_(up_), index_(up_) {}
  double update(const Bar& bar);

  // (+DI - -DI) / (+DI + -DI), from -1 to 1.
  double direction() const;
  void serialize(auto& archive) { archive(up_, down_, index_, highs_, lows_); }

 private:
  Average up_;
  Average down_;
  Average index_;
  Window<2> highs_;
  Window<2> lows_;
};

// The mean and the population deviation of the last 20 closes.
class Bollinger {
 public:
  struct Band {
    double middle = 0;
    double deviation = 0;
  };
  Band update(double close);
  void serialize(auto& archive) { archive(closes_); }

 private:
  static constexpr int kPeriod = 20;
  Window<kPeriod> closes_;
};

// Page's two-sided CUSUM of standardised returns: the larger of its two sums.
class Cusum {
 public:
  static constexpr double kThreshold = 4;
  double update(double standardised_return);
  void serialize(auto& archive) { archive(up_, down_); }

 private:
  double up_ = 0;
  double down_ = 0;
};

// The root mean square of recent log returns. Never 0, so that it can divide.
class Volatility {
 public:
  explicit Volatility(int period = 32) : square_(Average::exponential(period)) {}
  double update(double log_return);
  double value() const;
  void serialize(auto& archive) { archive(square_); }

 private:
  Average square_;
};

}  // namespace ml
