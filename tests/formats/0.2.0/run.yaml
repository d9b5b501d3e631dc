version: 2
device: cpu
data: {file: bars.csv}
instrument.tick: 0.01
validation.count: 1
monitor.tensorboard: false
