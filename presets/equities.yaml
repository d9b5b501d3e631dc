# A US share or fund in a margin account:  mltrade train presets/equities.yaml --data FILE
# The figures are examples. Copy this file, and put your broker's in.
version: 2

data:
  # timezone: America/New_York  # if the file's times are local and do not say so

account:
  equity: 100_000
  leverage: 1
  allow_short: true
  # max_daily_loss: 0.03      # liquidates, and halts until the next trading day
  # max_drawdown: 0.2         # liquidates, and halts for good
  # rearm_days: 5             # or only until the fifth trading day after

instrument:
  lot: 1                      # whole shares
  tick: 0.01

costs:
  spread_ticks: 1             # a liquid name; for a thin one, use spread_column
  taker_fee_bps: 0
  maker_fee_bps: 0
  fee_per_unit: 0.005         # for each share
  min_fee: 1                  # for each order

carry:
  short_rate: -0.005          # the yearly fee for borrowing the shares
  # cash_rate: 0.04           # on all cash, a short's proceeds too; a margin loan pays it

session:                      # daily bars are always open
  zone: America/New_York
  open: "09:30"
  close: "16:00"
  days: [mon, tue, wed, thu, fri]
  # flat_at_close: true       # for day trading
