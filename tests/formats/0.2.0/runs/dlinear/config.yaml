# The resolved configuration of an mltrade run.
version: 2
model: "dlinear"
steps: 8
seed: 0
device: "cpu"
path: reference
precision: fp32

data:
  file: "bars.csv"
  symbol: ""
  symbols: []
  on_bad_row: error
  extra_features: []
  trusted_features: []
  interval: ""
  adjust: true
  check_moves: true
  rows: auto
  time_format: auto
  timezone: ""
  stamp: start
  encoding: ""
  sheet: ""
  decimal: auto
  price_divisor: auto
  columns.time: ""
  columns.clock: ""
  columns.open: ""
  columns.high: ""
  columns.low: ""
  columns.close: ""
  columns.volume: ""
  columns.adjusted_close: ""
  columns.symbol: ""
  columns.contract: ""
  columns.split: ""
  columns.bid: ""
  columns.ask: ""
  columns.bid_size: ""
  columns.ask_size: ""
  limits.line_bytes: 1048576
  limits.columns: 10000
  limits.json_depth: 32
  limits.json_bytes: 268435456
  limits.unpacked_bytes: 34359738368
  limits.unpacked_ratio: 200
  volume_unit: contracts

account:
  equity: 100000
  leverage: 1
  allow_short: true
  max_position: none
  max_drawdown: none
  max_daily_loss: none
  rearm_days: never
  max_gross: auto
  max_net: none

sizing:
  target_volatility: none
  portfolio_volatility: none
  weights: auto
  top_k: none

instrument:
  multiplier: 1
  lot: 1
  tick: 0.01
  currency: ""

costs:
  spread_bps: auto
  taker_fee_bps: auto
  maker_fee_bps: auto
  impact: auto
  fee_per_unit: 0
  min_fee: 0
  spread_ticks: none
  spread_column: ""
  spread_column_unit: price

carry:
  long_rate: 0
  short_rate: 0
  cash_rate: 0
  funding_column: ""
  funding_hours: none

session:
  zone: "UTC"
  open: ""
  close: ""
  days: ["mon", "tue", "wed", "thu", "fri"]
  flat_at_close: false
  flat_at_weekend: false

orders:
  dead_band: 0.1
  volume_share: 0.1
  trade_through: 0.1
  latency_ms: 50

reward:
  kind: log_return
  scale: auto
  drawdown_penalty: 0
  turnover_penalty_bps: 0
  sharpe_rate: 0.01
  risk_aversion: auto

features:
  exclude: []
  returns_over: []
  select: true

instruments:
  file: ""

ensemble:
  size: 1

synthetic:
  bars: 200000
  signal: 0.003
  signal_kind: trend
  first_price: 100
  volatility_bps: 40
  interval_s: 3600
  value_traded: 1000000000000
  drift_bps: 0
  seed: 0
  instruments: 1
  correlation: 0.3

split:
  validation: 0.15
  test: 0.15
  gap: 8
  train_from: ""
  validation_from: ""
  test_from: ""
  test_until: ""

env:
  name: "market"
  episode_bars: 512
  router: true
  cost_ramp: auto
  shrinkage: 0.9

curiosity:
  weight: 0
  width: 128
  learning_rate: 0.001

validation:
  count: 1
  patience: 5
  min_share: 0.5
  tolerance: 2
  lag: 0

checkpoint:
  every_steps: auto
  every_seconds: 60
  keep: 2

memory:
  limit_mib: auto

test:
  enabled: true
  prior_trials: 0

replay:
  quotes: ""
  trades: ""
  symbol: ""
  timezone: ""
  time_column: ""

backtest:
  order: market
  urgency: normal

monitor:
  tensorboard: false
  prometheus_port: none
  prometheus_address: "127.0.0.1"
  callback_interval_s: 10
  callback_timeout_s: 3
  callback_retries: 3
  callback_final_wait_s: 5

forecast:
  input: bars
  columns: []
  split: []
  cost_margin: 1
  lookback: 4
  horizon: 2
  burn_in: 0
  instance_norm: off
  skip_gain: 1
  loss: quantile
  huber_delta: 1
  percentiles: [10, 50, 90]
  batch: 128
  accumulation: 1
  recompute: false

dlinear:
  kernel: 3
  learning_rate: 0.003
  final_rate_share: 0.02
  rate_decay: cosine
  weight_decay: 0
  max_gradient_norm: 1
