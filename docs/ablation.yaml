# The entries of the ablation in findings.md. Each plays as many games as Parallel-TPG.
REINFORCE, playing each game twice: &twice {schedule: parallel, taus: [1, 1]}
+ belief: {<<: *twice, beyond: {belief: true}}
+ turn reward: {<<: *twice, beyond: {turn_reward: 1}}
+ no repeats: {<<: *twice, beyond: {no_repeats: true}}
+ leave-one-out: {<<: *twice, beyond: {leave_one_out: true}}
+ importance weight, at 1 and 1.5: {schedule: parallel, taus: [1, 1.5], beyond: {importance: true}}
+ question cost: {<<: *twice, beyond: {question_cost: 0.01}}
+ KL: {<<: *twice, beyond: {kl: 0.02}}
REINFORCE, higher rates, batch 16: {<<: *twice, beyond: &tuned {lr: 0.001, guesser_lr: 0.003, batch_size: 16}}
REINFORCE, batch 16: {<<: *twice, beyond: {batch_size: 16}}
first three together: {<<: *twice, beyond: &three {belief: true, turn_reward: 1, no_repeats: true}}
first three, higher rates, batch 16: {<<: *twice, beyond: &plus {<<: [*three, *tuned]}}
that - turn reward: {<<: *twice, beyond: {<<: *plus, turn_reward: 0}}
that + leave-one-out: {<<: *twice, beyond: {<<: *plus, leave_one_out: true}}
all seven:
  schedule: parallel
  taus: [1, 1.5]
  beyond: {<<: *plus, leave_one_out: true, importance: true, question_cost: 0.01, kl: 0.02}
