# For sparse_reward.py, which trains with `shared` and one of `methods` in it.
shared:
  trainer_type: ppo
  hyperparameters:
    buffer_size: 512
    batch_size: 256
    learning_rate: 0.003
    learning_rate_schedule: constant
    beta: 0.01
  network_settings: {hidden_units: 32, num_layers: 1}
  max_steps: 35000
  summary_freq: 5000
methods:
  plain:
    reward_signals:
      extrinsic: {gamma: 0.9}
  curiosity:
    reward_signals:
      extrinsic: {gamma: 0.9}
      curiosity:
        strength: 0.2
        gamma: 0.9
        learning_rate: 0.001
        network_settings: {hidden_units: 32}
  gail:
    reward_signals:
      extrinsic: {gamma: 0.9}
      gail:
        demo_path: doors.demo
        use_actions: true
        strength: 0.1
        gamma: 0.9
        learning_rate: 0.003
        network_settings: {hidden_units: 32}
  cloning:
    reward_signals:
      extrinsic: {gamma: 0.9}
    behavioral_cloning: {demo_path: doors.demo, batch_size: 64}
