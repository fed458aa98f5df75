# The entries of the ablation in findings.md. Each plays as many games as Parallel-TPG.
REINFORCE, playing each game twice: &twice {schedule: parallel, taus: [1, 1]}
+ belief: {<<: *twice, beyond: {belief: true}}
+ turn reward: {<<: *twice, beyond: {turn_reward: 1}}
+ no repeats: {<<: *twice, beyond: {no_repeats: true}}
+ leave-one-out: {<<: *twice, beyond: {leave_one_out: true}}
+ importance weight, at 1 and 1.5: {schedule: parallel, taus: [1, 1.5], beyond: {importance: true}}
+ question cost: {<<: *twice, beyond: {question_cost: 0.01}}
+ KL: {<<: *twice, beyond: {kl: 0.02}}
plus: {<<: *twice, beyond: &plus {belief: true, no_repeats: true, guesser_lr: 0.003, batch_size: 16}}
plus + turn reward: {<<: *twice, beyond: {<<: *plus, turn_reward: 1}}
plus + leave-one-out: {<<: *twice, beyond: {<<: *plus, leave_one_out: true}}
REINFORCE, batch 16: {<<: *twice, beyond: {batch_size: 16}}
all seven: {schedule: parallel, taus: [1, 1.5], beyond: {<<: *plus, turn_reward: 1, lr: 0.001, leave_one_out: true, importance: true, question_cost: 0.01, kl: 0.02}}
REINFORCE, higher rates, batch 16: {<<: *twice, beyond: {lr: 0.001, guesser_lr: 0.003, batch_size: 16}}
plus, higher rate: {<<: *twice, beyond: {<<: *plus, lr: 0.001}}
plus + turn reward, untuned: {<<: *twice, beyond: {belief: true, no_repeats: true, turn_reward: 1}}
plus + turn reward, higher rate: {<<: *twice, beyond: {<<: *plus, lr: 0.001, turn_reward: 1}}
plus + turn reward + leave-one-out, higher rate: {<<: *twice, beyond: {<<: *plus, lr: 0.001, turn_reward: 1, leave_one_out: true}}
