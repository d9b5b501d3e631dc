# A bitcoin perpetual, margined in dollars:  mltrade train presets/crypto.yaml --data FILE
# The figures are examples. Copy this file, and put your exchange's in.
version: 2

data:
  volume_unit: base           # coins; quote if the volume is in dollars

account:
  equity: 10_000
  leverage: 1
  allow_short: true           # false for spot
  # max_drawdown: 0.25

instrument:
  lot: 0.001
  tick: 0.1

costs:
  spread_bps: 0.5
  taker_fee_bps: 5
  maker_fee_bps: 2

carry:                        # funding of 0.01% every 8 hours; 0 for spot
  long_rate: -0.1095
  short_rate: 0.1095
  # With the real rates in the data, take those two out and name the column:
  # funding_column: funding_rate
  # funding_hours: 8          # if every row repeats the rate in force
