# The entries of the ablation in findings.md whose code was kept. Each plays as many games as Parallel-TPG.
REINFORCE, playing each game twice: &twice {schedule: parallel, taus: [1, 1]}
REINFORCE, batch 16: {<<: *twice, beyond: {batch_size: 16}}
REINFORCE, higher rates, batch 16: {<<: *twice, beyond: {lr: 0.001, guesser_lr: 0.003, batch_size: 16}}
+ belief: {<<: *twice, beyond: {belief: true}}
+ no repeats: {<<: *twice, beyond: {no_repeats: true}}
plus: {<<: *twice, beyond: &plus {belief: true, no_repeats: true, guesser_lr: 0.003, batch_size: 16}}
plus, higher rate: {<<: *twice, beyond: {<<: *plus, lr: 0.001}}
