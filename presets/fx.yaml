# Spot EUR/USD in a dollar account:  mltrade train presets/fx.yaml --data FILE
# The figures are examples. Copy this file, and put your broker's in.
version: 2

data:
  volume_unit: ticks          # a terminal's volume counts price changes: no cap and no impact

account:
  equity: 100_000
  leverage: 5

instrument:
  multiplier: 100_000         # a unit is one standard lot
  lot: 0.01
  tick: 0.00001

costs:
  spread_ticks: 3
  # spread_column: spread     # in place of spread_ticks, where the export has one
  # spread_column_unit: ticks
  taker_fee_bps: 0
  maker_fee_bps: 0
  fee_per_unit: 3.5           # for each standard lot and side

carry:                        # the swap: the difference in rates, less the broker's share
  long_rate: -0.025
  short_rate: 0.005

session:                      # from Sunday evening to Friday evening, without a break
  zone: America/New_York
  open: "17:00"
  close: "17:00"
  days: [mon, tue, wed, thu, fri]
  # flat_at_weekend: true
