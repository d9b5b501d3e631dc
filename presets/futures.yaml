# The CME euro future:  mltrade train presets/futures.yaml --data FILE
# The figures are examples. Copy this file, and put your contract's and your broker's in.
version: 2

data:
  volume_unit: contracts
  # stamp: end                # if the first bar of a session reads 17:01
  # timezone: America/Chicago # if the file's times are local and do not say so

account:
  equity: 100_000
  leverage: 6                 # about 4 contracts; a half position must hold at least one
  # max_daily_loss: 0.03      # liquidates, and halts until the next trading day

instrument:
  multiplier: 125_000         # euros in a contract
  lot: 1                      # whole contracts
  tick: 0.00005

costs:
  spread_ticks: 1
  taker_fee_bps: 0
  maker_fee_bps: 0
  fee_per_unit: 2.5           # commission, exchange and clearing, for each contract and side

# There is no carry: a future's price holds it.

session:
  zone: America/Chicago
  open: "17:00"               # on the evening before
  close: "16:00"
  days: [mon, tue, wed, thu, fri]
  flat_at_weekend: true       # needs bars shorter than a day
