# The entries of the ablation in findings.md whose code was kept. Each plays as many games as Parallel-TPG.
REINFORCE, playing each game twice: &twice {schedule: parallel, taus: [1, 1]}
REINFORCE, batch 16: {<<: *twice, beyond: {batch_size: 16}}
REINFORCE, batch 16, Guesser 3e-3: {<<: *twice, beyond: {guesser_lr: 0.003, batch_size: 16}}
REINFORCE, batch 16, QGen 1e-3, Guesser 3e-3: {<<: *twice, beyond: {lr: 0.001, guesser_lr: 0.003, batch_size: 16}}
REINFORCE, batch 16, QGen 1e-4: {<<: *twice, beyond: {lr: 0.0001, batch_size: 16}}
REINFORCE, batch 32, Guesser 1e-3: {<<: *twice, beyond: {guesser_lr: 0.001, batch_size: 32}}
REINFORCE, QGen 1e-3: {<<: *twice, beyond: {lr: 0.001}}
REINFORCE, QGen 1e-3, Guesser 1e-3: {<<: *twice, beyond: {lr: 0.001, guesser_lr: 0.001}}
+ belief: {<<: *twice, beyond: {belief: true}}
+ no repeats: {<<: *twice, beyond: {no_repeats: true}}
+ stop: {<<: *twice, beyond: {stop_at: 0.99}}
both: {<<: *twice, beyond: &both {belief: true, no_repeats: true, guesser_lr: 0.003, batch_size: 16}}
both, QGen 1e-3: {<<: *twice, beyond: {<<: *both, lr: 0.001}}
plus: {<<: *twice, beyond: {<<: *both, stop_at: 0.99}}
