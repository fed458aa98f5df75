# The entries of the ablation in findings.md. Each plays as many games as Parallel-TPG.
REINFORCE, playing each game twice: &twice {schedule: parallel, taus: [1, 1]}
REINFORCE, batch 16: {<<: *twice, rl: {batch_size: 16}}
REINFORCE, batch 16, Guesser 3e-3: {<<: *twice, rl: &tuned {guesser_lr: 0.003, batch_size: 16}}
REINFORCE, batch 16, QGen 1e-3, Guesser 3e-3: {<<: *twice, rl: {<<: *tuned, lr: 0.001}}
REINFORCE, batch 16, QGen 1e-4: {<<: *twice, rl: {lr: 0.0001, batch_size: 16}}
REINFORCE, batch 32, Guesser 1e-3: {<<: *twice, rl: {guesser_lr: 0.001, batch_size: 32}}
REINFORCE, QGen 1e-3: {<<: *twice, rl: {lr: 0.001}}
REINFORCE, QGen 1e-3, Guesser 1e-3: {<<: *twice, rl: {lr: 0.001, guesser_lr: 0.001}}
+ belief: {<<: *twice, guesser: belief}
+ no repeats: {<<: *twice, decoding: {no_repeats: true}}
+ stop: {<<: *twice, decoding: {stop_at: 0.99}}
both: &both {<<: *twice, guesser: belief, decoding: {no_repeats: true}, rl: *tuned}
both, QGen 1e-3: {<<: *both, rl: {<<: *tuned, lr: 0.001}}
plus: {<<: *both, decoding: {no_repeats: true, stop_at: 0.99}}
