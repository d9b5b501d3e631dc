#pragma once

#include <cmath>

#include <ml/base/host_device.hpp>

namespace ml {

// What an account holds of one instrument at a bar's close.
template <class Real>
struct PositionState {
  Real units = 0;        // negative when short
  Real entry_price = 0;  // the mean price at which it was opened
  int bars_held = 0;     // since it last changed sides
  Real last_fill = 0;    // what the last bar's fill was worth, signed, as a share of equity
  Real last_miss = 0;    // the share of the last bar's order that did not fill

  ML_HOST_DEVICE void trade(Real bought, Real price) {
    const Real before = units;
    units += bought;
    if (before == 0 || units == 0 || (before > 0) != (units > 0)) {
      entry_price = price;
      bars_held = 0;
    } else if ((before > 0) == (bought > 0)) {
      entry_price += (price - entry_price) * bought / units;
    }
  }

  // For a broker's fills: parts that close a position need not add up to it exactly.
  void take_fill(Real bought, Real price) {
    trade(std::abs(units + bought) < 1e-12 * std::abs(bought) ? -units : bought, price);
  }

  // `unit_value` and `equity` are of the close before, at which `ordered` units were asked for.
  ML_HOST_DEVICE void end_bar(Real ordered, Real filled, Real unit_value, Real equity) {
    last_fill = filled * unit_value / equity;
    last_miss = ordered == 0 ? 0 : 1 - (filled / ordered);
    bars_held += units == 0 ? 0 : 1;
  }
};

}  // namespace ml
